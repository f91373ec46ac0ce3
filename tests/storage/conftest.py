from contextlib import closing

import pytest

from asklater.storage.database import Database
from asklater.storage.migrations import migrate


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as database:
        migrate(database)
        yield database
