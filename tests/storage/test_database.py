from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from asklater.domain.errors import SetupError
from asklater.storage import digests, facts
from asklater.storage.database import Database
from asklater.storage.migrations import migrate


def test_a_failed_transaction_keeps_nothing_and_wakes_nobody(database):
    woken = []
    database.after_commit.append(lambda: woken.append(True))
    with pytest.raises(KeyError), database.write() as db:
        facts.put(db, "lost", 1)
        raise KeyError
    with database.write() as db:
        assert (facts.get(db, "lost"), woken) == (None, [])
    assert woken == [True]


def test_a_connection_that_died_while_a_command_waited_is_replaced(postgres_url):
    with closing(Database(postgres_url, may_idle=True)) as command, closing(Database(postgres_url)) as admin:
        with command.read() as db:
            first = db.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        with admin.read() as db:
            assert db.exec_driver_sql(f"SELECT pg_terminate_backend({first}, 5000)").scalar()
        with command.write() as db:
            assert db.exec_driver_sql("SELECT pg_backend_pid()").scalar() != first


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
