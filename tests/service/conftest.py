from contextlib import ExitStack, closing

import pytest

from tests.service.rig import Rig


@pytest.fixture
def start():
    """Starts a service process, and closes it after the test."""
    with ExitStack() as stack:
        yield lambda *urls, **config: stack.enter_context(closing(Rig(*urls, **config)))


@pytest.fixture
def rig(sqlite_url, redis_url, start):
    return start(sqlite_url, redis_url)


@pytest.fixture
def each_database(database_url, redis_url, start):
    """The same as `rig`, once on SQLite and once on PostgreSQL."""
    return start(database_url, redis_url)
