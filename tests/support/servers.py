"""Real Redis and PostgreSQL servers on loopback, which a test can stop, kill and bring back."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path
from typing import Any, Self

import psycopg
import redis
from platformdirs import site_cache_path
from redis.backoff import NoBackoff
from redis.retry import Retry

from asklater.runtime.embedded import free_port, queue_program
from asklater.runtime.programs import find_or_fetch
from asklater.runtime.queue_access import HOST
from tests.support.waiting import eventually

IS_ROOT = os.geteuid() == 0


class Server(ABC):
    """Keeps its port and data across restarts. Leaving the `with` block deletes the data."""

    stop_signal = signal.SIGTERM
    kill_signal = signal.SIGKILL

    def __init__(self, *, durable: bool = False) -> None:
        self.durable = durable
        self.port = free_port()
        # Not under pytest's tmp_path, which only its owner may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="asklater-test-"))
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        if self.running:
            return
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self._process = self._spawn(stdout=output, stderr=output, **_process_options(self.folder))
        eventually(lambda: not self.running or self._answers(), timeout=60)
        assert self.running, f"{type(self).__name__} didn't start:\n{log.read_text()}"

    def stop(self) -> None:
        self._end(self.stop_signal)

    def kill(self) -> None:
        """End it as a crash would, with no chance to save anything."""
        self._end(self.kill_signal)

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _end(self, how: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(how)
            self._process.wait(30)

    @abstractmethod
    def _spawn(self, **options: Any) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    def _answers(self) -> bool: ...


class RedisServer(Server):
    """Without `durable`, it comes back empty from any restart."""

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}/0"

    def client(self) -> redis.Redis:
        return redis.Redis(HOST, self.port, protocol=2, retry=Retry(NoBackoff(), 0))

    def flush(self) -> None:
        with self.client() as client:
            client.flushall()

    def _spawn(self, **options: Any) -> subprocess.Popen[bytes]:
        address = ["--bind", HOST, "--port", str(self.port)]
        durability = ["--appendonly", "yes", "--appendfsync", "always"] if self.durable else []
        return subprocess.Popen([_redis_program(), *address, "--save", "", *durability], **options)

    def _answers(self) -> bool:
        try:
            with self.client() as client:
                return bool(client.ping())
        except redis.RedisError:
            return False


class PostgresServer(Server):
    """Without `durable`, it never waits for the disk."""

    # Its "fast" and "immediate" shutdowns. The second needs crash recovery just as SIGKILL does,
    # but leaves no backends or shared memory behind to block the next start.
    stop_signal = signal.SIGINT
    kill_signal = signal.SIGQUIT

    @property
    def url(self) -> str:
        return self._url_of("postgres")

    def create_database(self, like: str = "/template1") -> str:
        """Make a database and return its URL. It is empty, or a copy of the one at the URL `like`."""
        name = f"test_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        return self._url_of(name)

    def drop_database(self, url: str) -> None:
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _url_of(self, database: str) -> str:
        return f"postgresql+psycopg://postgres@{HOST}:{self.port}/{database}"

    def _execute(self, statement: str) -> None:
        with psycopg.connect(self.url.replace("+psycopg", ""), autocommit=True) as connection:
            connection.execute(statement.encode())

    def _spawn(self, **options: Any) -> subprocess.Popen[bytes]:
        data = self.folder / "data"
        if not data.exists():
            self._create_cluster(data)
        settings = [f"listen_addresses={HOST}", f"port={self.port}", "unix_socket_directories="]
        if not self.durable:
            settings += ["fsync=off", "full_page_writes=off"]
        command = [_postgres_folder() / "postgres", "-D", data, *(f"--{setting}" for setting in settings)]
        return subprocess.Popen(command, **options, **_postgres_account())

    def _create_cluster(self, data: Path) -> None:
        if account := _postgres_account():
            os.chown(self.folder, account["user"], account["group"])
        flags = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        result = subprocess.run(
            [_postgres_folder() / "initdb", "-D", data, *flags],
            capture_output=True,
            text=True,
            **_process_options(self.folder),
            **account,
        )
        assert result.returncode == 0, f"initdb failed:\n{result.stderr}"

    def _answers(self) -> bool:
        try:
            self._execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True


def _process_options(folder: Path) -> dict[str, Any]:
    return {"cwd": folder, "env": os.environ | {"LC_ALL": "C"}, "stdin": subprocess.DEVNULL}


def _announce(text: str) -> None:
    print(text, file=sys.stderr)


@cache
def _redis_program() -> Path:
    return queue_program(_announce)


def _postgres_account() -> dict[str, Any]:
    """PostgreSQL refuses to run as root, so root runs it as nobody."""
    if not IS_ROOT:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@cache
def _postgres_folder() -> Path:
    # Root's own cache is closed to nobody.
    shared_cache = site_cache_path("asklater") if IS_ROOT else None
    postgres = find_or_fetch(["postgres"], "postgresql", _announce, usable=_postgres_runs, cache=shared_cache)
    return postgres.resolve().parent


def _postgres_runs(postgres: Path) -> bool:
    folder = postgres.resolve().parent
    try:
        for name in ("postgres", "initdb"):
            command = [folder / name, "--version"]
            subprocess.run(command, check=True, capture_output=True, cwd="/", **_postgres_account())
    except (OSError, subprocess.CalledProcessError):
        return False
    return True
