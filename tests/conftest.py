"""Fixtures for every test: real servers, a browser, and an environment with nothing of the developer's."""

import gc
import os
import ssl
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, settings
from playwright.sync_api import Browser, sync_playwright
from sqlalchemy.engine.default import DefaultDialect

from asklater.storage.database import Database
from asklater.storage.migrations import migrate
from tests.support.chromium import OFFLINE_FLAGS, system_chromium
from tests.support.servers import PostgresServer, RedisServer
from tests.support.thorough import mark_repeated_variants

pytest_plugins = ["tests.support.api", "tests.support.rig", "tests.support.office", "tests.support.serving"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    """Keeps tests away from a real workspace's tokens and a real service's data."""
    for name in list(os.environ):
        if name.startswith(("SLACK_", "ASKLATER_", "PAGERDUTY_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ASKLATER_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    # A command in the test's own process would wait for a service that only the test can step.
    monkeypatch.setattr("asklater.cli.database.PUBLISHING_SECONDS", 0)


@pytest.fixture(scope="session")
def shared_redis() -> Iterator[RedisServer]:
    with RedisServer() as server:
        yield server


@pytest.fixture
def redis_url(shared_redis: RedisServer) -> str:
    shared_redis.flush()
    return shared_redis.url


@pytest.fixture
def redis_server() -> Iterator[RedisServer]:
    """A durable server of the test's own, which it may kill."""
    with RedisServer(durable=True) as server:
        yield server


@pytest.fixture(scope="session")
def shared_postgres() -> Iterator[PostgresServer]:
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres_url(shared_postgres: PostgresServer) -> Iterator[str]:
    url = shared_postgres.create_database()
    yield url
    shared_postgres.drop_database(url)


@pytest.fixture(scope="session")
def postgres_template(shared_postgres: PostgresServer) -> str:
    with closing(Database(url := shared_postgres.create_database())) as database:
        migrate(database)
    return url


@pytest.fixture
def migrated_postgres_url(shared_postgres: PostgresServer, postgres_template: str) -> Iterator[str]:
    """Copying is far quicker than migrating."""
    url = shared_postgres.create_database(like=postgres_template)
    yield url
    shared_postgres.drop_database(url)


@pytest.fixture(scope="session", autouse=True)
def statements_compiled_once() -> Iterator[None]:
    """SQLAlchemy compiles each statement again for each engine, and each test has its own engine."""
    shared: dict[object, object] = {}

    def share(connection: sa.Connection) -> None:
        connection.execution_options(compiled_cache=shared)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DefaultDialect, "__hash__", lambda self: hash(type(self)))
        patch.setattr(DefaultDialect, "__eq__", lambda self, other: type(self) is type(other))
        sa.event.listen(sa.Engine, "engine_connect", share)
        yield


@pytest.fixture(scope="session", autouse=True)
def certificates_read_once() -> Iterator[None]:
    """Slack's SDK reads every root certificate for each socket, even a plain one."""
    with pytest.MonkeyPatch.context() as patch:
        context = ssl.create_default_context()
        patch.setattr(
            "slack_sdk.socket_mode.builtin.internals._use_or_create_ssl_context",
            lambda given=None: given or context,
        )
        yield


@pytest.fixture
def sqlite_url(tmp_path: Path) -> str:
    return f"sqlite:///{tmp_path / 'test.sqlite3'}"


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request: pytest.FixtureRequest) -> str:
    return str(request.getfixturevalue(f"{request.param}_url"))


# No longer, since Playwright holds the thread's event loop, which breaks asyncio.run.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    """The system's Chromium or Chrome, or else the one that Playwright downloaded."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=system_chromium(), args=OFFLINE_FLAGS)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    mark_repeated_variants(items)
    # These mostly wait, so they start first and the rest runs beside them.
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/cli/demo/", "tests/faults/")))
    # Otherwise the collector walks every imported framework again and again.
    gc.freeze()
    gc.set_threshold(20_000)
