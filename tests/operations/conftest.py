from contextlib import ExitStack, closing

import pytest

from tests.operations.kit import LONG_AGO
from tests.service.rig import Rig


@pytest.fixture
def start(monkeypatch, redis_url):
    """Starts a service whose clock is long past, and points the commands at its database."""

    def start(url, redis_url=redis_url, **options):
        monkeypatch.setenv("ASKLATER_DATABASE_URL", url)
        return stack.enter_context(closing(Rig(url, redis_url, **{"now": LONG_AGO} | options)))

    with ExitStack() as stack:
        yield start
