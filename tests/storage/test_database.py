import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from asklater.domain.errors import SetupError
from asklater.storage import digests, facts, tables
from asklater.storage.database import Database, announce, upsert
from asklater.storage.migrations import migrate
from tests.support.waiting import eventually


def test_a_failed_transaction_keeps_nothing_and_wakes_nobody(database):
    woken = []
    database.after_commit["news"] = lambda: woken.append(True)
    with pytest.raises(KeyError), database.write() as db:
        announce(db, "news")
        facts.put(db, "lost", 1)
        raise KeyError
    with database.write() as db:
        assert (facts.get(db, "lost"), woken) == (None, [])
    assert woken == []
    with database.write() as db:
        announce(db, "news")
    assert woken == [True]


def test_a_connection_that_died_while_a_command_waited_is_replaced(postgres_url):
    with closing(Database(postgres_url, may_idle=True)) as command, closing(Database(postgres_url)) as admin:
        with command.read() as db:
            first = db.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        with admin.read() as db:
            assert db.exec_driver_sql(f"SELECT pg_terminate_backend({first}, 5000)").scalar()
        with command.write() as db:
            assert db.exec_driver_sql("SELECT pg_backend_pid()").scalar() != first


@pytest.mark.parametrize("held_by", ["a thread", "a process"])
def test_a_writer_gives_up_on_a_lock_and_leaves_nothing_waiting(database, database_url, held_by):
    with closing(Database(database_url, seconds=0.3)) as hasty:
        with (hasty if held_by == "a thread" else database).write() as holder:
            with pytest.raises(sa.exc.OperationalError), hasty.write():
                pass
            if not database.is_sqlite:
                waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
                eventually(lambda: holder.exec_driver_sql(waiting).scalar() == 0)
        with hasty.write() as db:
            facts.put(db, "works", True)


@pytest.mark.parametrize("call", ["read", "many rows", "commit"])
def test_a_call_to_a_frozen_server_ends_and_the_next_one_works(postgres_url, call):
    with closing(Database(postgres_url)) as patient:
        migrate(patient)
    with closing(Database(postgres_url, seconds=0.5)) as database:
        try:
            with pytest.raises(sa.exc.OperationalError, match="no answer in"), database.write() as db:
                backend = db.exec_driver_sql("SELECT pg_backend_pid()").scalar()
                os.kill(backend, signal.SIGSTOP)
                if call == "read":
                    facts.get(db, "any")
                elif call == "many rows":
                    upsert(db, tables.facts, [{"name": name, "value": 1} for name in "ab"])
        finally:
            os.kill(backend, signal.SIGCONT)
        with database.read() as db:
            assert facts.get(db, "a") is None


def test_writers_lose_no_update_whatever_the_servers_default_isolation(database, database_url):
    if not database.is_sqlite:
        with database.write() as db:
            name = database.engine.url.database
            db.exec_driver_sql(f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")

    def count(_):
        with closing(Database(database_url)) as own:
            for _ in range(20):
                with own.write() as db:
                    facts.put(db, "count", (facts.get(db, "count") or 0) + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    with database.read() as db:
        assert facts.get(db, "count") == 80


def test_times_come_back_as_the_same_moment_in_utc(database):
    with database.write() as db:
        digests.add(db, "default", "slot", datetime(2027, 1, 4, 9, tzinfo=ZoneInfo("Asia/Tokyo")), 0)
        assert (
            digests.latest(db, "default").opened_at.timetuple()
            == datetime(2027, 1, 4, tzinfo=UTC).timetuple()
        )


@pytest.mark.parametrize(
    "url",
    [
        "",
        "data.db",
        "sqlite://",
        "mysql://user:hunter2@127.0.0.1/name",
        "postgresql+psycopg://u:a@hunter2@127.0.0.1/x",
    ],
)
def test_an_unusable_url_gets_one_message_without_its_password(url):
    with pytest.raises(SetupError, match="must look like") as refusal:
        Database(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(("path", "cause"), [("file", "not a database"), ("file/db", "folder")])
def test_an_unusable_file_gets_one_message(tmp_path, path, cause):
    (tmp_path / "file").write_text("Some other program's data\n" * 100)
    with (
        pytest.raises(SetupError, match=cause),
        closing(Database(f"sqlite:///{tmp_path / path}")) as database,
    ):
        migrate(database)


def test_connections_to_a_primary_that_has_become_read_only_are_dropped(migrated_postgres_url):
    with closing(Database(migrated_postgres_url)) as database:
        with database.read() as db:
            db.exec_driver_sql("SET default_transaction_read_only = on")
        with pytest.raises(sa.exc.DBAPIError, match="read-only"), database.write() as db:
            facts.put(db, "a", 1)
        with database.write() as db:
            facts.put(db, "a", 2)
            assert facts.get(db, "a") == 2
