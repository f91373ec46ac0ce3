"""A durable Valkey or Redis on loopback, for when the operator names no server."""

import os
import re
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, cast

import redis
from filelock import FileLock, Timeout
from redis.backoff import NoBackoff
from redis.retry import Retry

from asklater.domain.errors import SetupError
from asklater.runtime import queue_access
from asklater.runtime.programs import Announce, find_or_fetch
from asklater.runtime.queue_access import HOST
from asklater.wire.keys import DEFAULT_PREFIX

OLDEST_MAJOR_VERSION = 7
START_SECONDS = 120  # A long append-only file takes a while to replay.
STOP_SECONDS = 15
USE_YOUR_OWN = "set ASKLATER_REDIS_URL to a Redis 7+ or Valkey server of your own"


def free_port() -> int:
    """A loopback port that nothing listens on at this moment."""
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0


def serves_folder(port: int, folder: Path) -> bool:
    return _answers_for(folder, port, queue_access.password_in(folder)) or _answers_for(folder, port, None)


def _answers_for(folder: Path, port: int, password: str | None) -> bool:
    """Whether the server on this port keeps its data in this folder.

    Only a server that lets anyone do anything tells its folder without a password.
    """
    try:
        with _connect(port, password) as client:
            return folder.samefile(cast(dict[str, str], client.config_get("dir"))["dir"])
    except (redis.RedisError, OSError, KeyError):
        return False


def queue_program(announce: Announce) -> Path:
    """A Valkey or Redis server that is new enough, fetched if this machine has none."""
    return find_or_fetch(["valkey-server", "redis-server"], "valkey-server", announce, usable=_is_new_enough)


class EmbeddedQueue:
    """Runs the server, with its data in `folder`, for the length of a `with` block."""

    def __init__(self, folder: Path, port: int, announce: Announce, prefix: str = DEFAULT_PREFIX) -> None:
        self.url = f"redis://{HOST}:{port}/0"  # for agents
        self._prefix = prefix
        self._folder = folder.resolve()
        self._port = port
        self._announce = announce
        self._log = self._folder / "server.log"
        self._folder_lock = FileLock(self._folder / "lock", thread_local=False)
        # A watchdog on another thread mustn't restart the server while it is being stopped.
        self._transition = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def service_url(self) -> str:
        return str(queue_access.service_url(self._folder))

    def __enter__(self) -> Self:
        self._lock_folder()
        try:
            with self._transition:
                self._adopt_or_start()
        except BaseException:
            self._stop_child()
            self._folder_lock.release()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        with self._transition:
            try:
                if self._child:
                    self._stop_child()
                elif self._is_ours(self._port):
                    self._stop_orphan(self._port)
            finally:
                self._folder_lock.release()

    def ensure_running(self) -> None:
        """Start the server again if it has died. Does nothing outside the `with` block."""
        with self._transition:
            if self._folder_lock.is_locked and not self._is_alive():
                self._announce(f"The queue at {self.url} stopped. Starting it again.")
                self._start()

    def _is_alive(self) -> bool:
        return self._child.poll() is None if self._child else is_listening(self._port)

    def _lock_folder(self) -> None:
        try:
            queue_access.make_private(self._folder)
            self._folder_lock.acquire(blocking=False)
        except Timeout:
            raise SetupError(
                f"Another asklater is already running the queue in {self._folder}. "
                f"Stop it, or give this one its own ASKLATER_DATA_DIR, or {USE_YOUR_OWN}."
            ) from None
        except OSError as error:
            raise SetupError(
                f"Can't keep the queue in {self._folder}: {error}. "
                "Set ASKLATER_DATA_DIR to a folder that you can write to."
            ) from error

    def _adopt_or_start(self) -> None:
        # The server outlives a killed parent, and a second one would write to the same files.
        queue_access.write_users(self._folder, self._prefix)
        last_port = queue_access.last_port(self._folder)
        if last_port is not None and self._is_ours(last_port):
            # One that is open to anyone can't be given a file of users while it runs.
            if last_port == self._port and not _answers_for(self._folder, last_port, None):
                self._await_ready()
                with self._as_service(last_port) as client:
                    client.acl_load()
                return
            self._stop_orphan(last_port)
        self._start()

    def _as_service(self, port: int) -> redis.Redis:
        is_open = _answers_for(self._folder, port, None)
        return _connect(port, None if is_open else queue_access.password_in(self._folder))

    def _is_ours(self, port: int) -> bool:
        return serves_folder(port, self._folder)

    def _start(self) -> None:
        if is_listening(self._port):
            raise SetupError(
                f"Port {self._port} on {HOST} belongs to another program, so the queue can't start there. "
                f"Stop that program, or {USE_YOUR_OWN}."
            )
        program = queue_program(self._announce)
        settings = {
            "bind": HOST,
            "port": str(self._port),
            "appendonly": "yes",
            "appendfsync": "always",  # With `everysec`, a kill loses entries that were acknowledged.
            "save": "",
            "aclfile": queue_access.USERS,
            "maxmemory-policy": "noeviction",
        }
        try:
            (self._folder / queue_access.PORT).write_text(str(self._port))
            with self._log.open("wb") as log:
                self._child = subprocess.Popen(
                    [program, *(word for name, value in settings.items() for word in (f"--{name}", value))],
                    cwd=self._folder,
                    env=os.environ | {"LC_ALL": "C"},  # It exits on a locale that isn't installed.
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,  # Ctrl-C stops the service first, which then stops this.
                )
        except OSError as error:
            raise SetupError(f"Can't start {program}: {error}. Fix that, or {USE_YOUR_OWN}.") from error
        self._await_ready()

    def _await_ready(self) -> None:
        _wait_until(lambda: not self._is_alive() or self._is_ready(), START_SECONDS)
        if not self._is_ready():
            last_lines = "\n".join(self._log.read_text(errors="replace").splitlines()[-5:])
            raise SetupError(
                f"The queue didn't start. Fix what {self._log} reports, or {USE_YOUR_OWN}.\n{last_lines}"
            )

    def _is_ready(self) -> bool:
        try:
            with self._as_service(self._port) as client:
                loading = cast(dict[str, Any], client.info("persistence"))["loading"]
        except redis.RedisError:
            return False
        return not loading and self._is_ours(self._port)

    def _stop_child(self) -> None:
        child, self._child = self._child, None
        if child is None:
            return
        child.terminate()
        try:
            child.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()  # Safe, since every write is already on disk.
            child.wait()

    def _stop_orphan(self, port: int) -> None:
        # By command and not by signal: a recorded process id may since have gone to another program.
        with self._as_service(port) as client, suppress(redis.RedisError):
            client.shutdown()
        if not _wait_until(lambda: not is_listening(port), STOP_SECONDS):
            raise SetupError(
                f"The queue that an earlier run left on port {port} won't stop. End it, then try again."
            )


def _connect(port: int, password: str | None) -> redis.Redis:
    user = password and queue_access.SERVICE
    return redis.Redis(
        HOST,
        port,
        username=user,
        password=password,
        socket_timeout=2,
        retry=Retry(NoBackoff(), 0),
        protocol=2,
    )


def _is_new_enough(program: Path) -> bool:
    try:
        banner = subprocess.run([program, "--version"], capture_output=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    major = re.search(rb"\bv=(\d+)\.", banner)
    return major is not None and int(major[1]) >= OLDEST_MAJOR_VERSION


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
