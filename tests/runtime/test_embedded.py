import os
import signal
import socket
import stat
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import pytest
import redis

from asklater.domain.errors import SetupError
from asklater.runtime import programs
from asklater.runtime.embedded import EmbeddedQueue, free_port, is_listening, queue_program
from asklater.runtime.programs import find_or_fetch
from asklater.runtime.queue_access import HOST, password_in, service_url
from asklater.runtime.queue_access import SERVICE as SERVICE_USER
from tests.support.servers import RedisServer
from tests.support.waiting import eventually

SERVICE = """
import pathlib, redis, select, signal, sys
from asklater.runtime.embedded import EmbeddedQueue

signal.signal(signal.SIGINT, signal.default_int_handler)
with EmbeddedQueue(pathlib.Path(sys.argv[1]), int(sys.argv[2]), lambda text: None) as queue:
    try:
        print("ready", flush=True)
        # In short waits, since Python holds a signal that lands just before one until it ends.
        while not select.select([sys.stdin], [], [], 0.05)[0]:
            pass
    except KeyboardInterrupt:
        print("interrupted", flush=True)
        sys.stdin.read()
"""


def ask(port: int, *command: str, folder: Path | None = None):
    """As the service if `folder` is given, and otherwise as any local program."""
    user = {"username": SERVICE_USER, "password": password_in(folder)} if folder else {}
    with redis.Redis(HOST, port, protocol=2, decode_responses=True, **user) as client:
        return client.execute_command(*command)


def server_pid(port: int, folder: Path) -> int:
    return ask(port, "INFO", folder=folder)["process_id"]


def write_script(path: Path, body: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def port() -> int:
    return free_port()


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    return tmp_path / "a queue’s folder"


@pytest.fixture
def service(folder: Path, port: int) -> Iterator[subprocess.Popen[str]]:
    """Another process that runs the queue, in a process group of its own as a terminal would give it."""
    with subprocess.Popen(
        [sys.executable, "-c", SERVICE, folder, str(port)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        assert process.stdout.readline() == "ready\n"
        pid = server_pid(port, folder)
        yield process
    if is_listening(port):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def test_it_syncs_every_write_never_evicts_and_listens_only_on_loopback(folder, port):
    wanted = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction", "bind": HOST}
    with EmbeddedQueue(folder, port, print) as queue, redis.Redis.from_url(queue.service_url) as client:
        assert client.config_get(*wanted) == wanted


@pytest.mark.parametrize(
    "command",
    [
        ("SET", "asklater:status:p-1", '{"approved": true}'),
        ("XADD", "asklater:decisions", "*", "decision", "{}"),
        ("RPUSH", "asklater:receipt:1-0", "{}"),
        ("PUBLISH", "asklater:status:p-1", "{}"),
        ("EVAL", "return redis.call('SET', 'asklater:status:p-1', '{}')", "0"),
        ("XRANGE", "asklater:inbox", "-", "+"),
        ("CONFIG", "GET", "dir"),
        ("ACL", "SETUSER", "default", "+@all"),
    ],
)
def test_without_the_password_a_program_can_ask_and_cannot_answer(folder, port, command):
    with EmbeddedQueue(folder, port, print):
        assert ask(port, "XADD", "asklater:inbox", "*", "packet", "{}")
        with pytest.raises(redis.ResponseError, match=r"(?i)permissions|ACL|can't access"):
            ask(port, *command)
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_commands_find_the_password_only_for_this_queue(folder, port):
    with EmbeddedQueue(folder, port, print) as queue:
        assert service_url(folder) == service_url(folder, queue.url) == queue.service_url != queue.url
        assert service_url(folder, f"redis://example.com:{port}/0") is None


def test_an_open_server_that_an_earlier_release_left_running_is_closed_with_its_data(folder, port):
    folder.mkdir()
    (folder / "port").write_text(str(port))
    command = [queue_program(print), "--bind", HOST, "--port", str(port), "--appendonly", "yes"]
    with subprocess.Popen(command, cwd=folder, env=os.environ | {"LC_ALL": "C"}) as earlier:
        try:
            eventually(lambda: is_listening(port))
            ask(port, "SET", "asklater:status:p-1", "kept")
            with EmbeddedQueue(folder, port, print):
                assert ask(port, "GET", "asklater:status:p-1") == "kept"
                with pytest.raises(redis.exceptions.NoPermissionError):
                    ask(port, "SET", "asklater:status:p-1", "forged")
        finally:
            earlier.kill()


def test_it_stops_on_exit_and_keeps_its_data(folder, port):
    with EmbeddedQueue(folder, port, print):
        ask(port, "SET", "asklater:worker:x", "kept")
    assert not is_listening(port)
    with EmbeddedQueue(folder, port, print):
        assert ask(port, "GET", "asklater:worker:x") == "kept"


def test_a_killed_server_is_restarted_with_nothing_lost(folder, port):
    said = []
    with EmbeddedQueue(folder, port, said.append) as queue:
        ask(port, "SET", "asklater:worker:x", "kept")
        os.kill(server_pid(port, folder), signal.SIGKILL)
        eventually(lambda: queue.ensure_running() or any("Starting it again" in text for text in said))
        assert ask(port, "GET", "asklater:worker:x") == "kept"


def test_ensure_running_leaves_a_live_or_a_closed_queue_alone(folder, port):
    with EmbeddedQueue(folder, port, print) as queue:
        pid = server_pid(port, folder)
        queue.ensure_running()
        assert server_pid(port, folder) == pid
    queue.ensure_running()
    assert not is_listening(port)


def test_it_adopts_the_server_of_a_killed_service(service, folder, port):
    orphan = server_pid(port, folder)
    service.kill()
    service.wait()
    with EmbeddedQueue(folder, port, print):
        assert server_pid(port, folder) == orphan
    assert not is_listening(port)


def test_an_orphan_on_another_port_is_stopped_before_its_files_are_opened(service, folder, port):
    ask(port, "SET", "asklater:worker:x", "kept")
    service.kill()
    service.wait()
    new_port = free_port()
    with EmbeddedQueue(folder, new_port, print):
        assert not is_listening(port)
        assert ask(new_port, "GET", "asklater:worker:x") == "kept"


def test_ctrl_c_leaves_the_server_up_until_the_service_has_stopped(service, folder, port):
    os.killpg(service.pid, signal.SIGINT)
    assert service.stdout.readline() == "interrupted\n"
    assert os.getpgid(server_pid(port, folder)) != service.pid
    service.stdin.close()
    assert service.wait(15) == 0
    assert not is_listening(port)


def test_a_second_service_on_the_same_folder_is_refused(service, folder, port):
    with pytest.raises(SetupError, match="Another asklater"), EmbeddedQueue(folder, port, print):
        pass
    assert ask(port, "PING")


def test_a_port_held_by_another_program_is_refused_until_it_is_free(folder, port):
    queue = EmbeddedQueue(folder, port, print)
    with (
        socket.create_server((HOST, port)),
        pytest.raises(SetupError, match=f"Port {port} .* ASKLATER_REDIS_URL"),
        queue,
    ):
        pass
    with EmbeddedQueue(folder, port, print):
        assert ask(port, "PING")


def test_another_redis_on_its_old_port_is_neither_adopted_nor_stopped(folder):
    other = RedisServer()
    with EmbeddedQueue(folder, other.port, print):
        pass
    with other:
        with pytest.raises(SetupError, match="another program"), EmbeddedQueue(folder, other.port, print):
            pass
        assert ask(other.port, "PING")


def test_damaged_data_is_reported_with_the_servers_own_words(folder, port):
    with EmbeddedQueue(folder, port, print):
        pass
    next(folder.rglob("*.manifest")).write_text("nonsense\n")
    with pytest.raises(SetupError, match=r"(?s)server\.log.*manifest"), EmbeddedQueue(folder, port, print):
        pass


def test_a_folder_that_cannot_be_made_is_explained(folder, port):
    folder.write_text("a file")
    with pytest.raises(SetupError, match="ASKLATER_DATA_DIR"), EmbeddedQueue(folder, port, print):
        pass


def test_a_server_on_path_is_used_only_if_it_is_new_enough(tmp_path, monkeypatch):
    write_script(tmp_path / "valkey-server", "echo Server v=6.2.14 sha=0")
    recent = write_script(tmp_path / "redis-server", "echo Redis server v=7.0.15 sha=0")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert queue_program(pytest.fail) == recent


def fake_download(events: list[str], *, fails: bool = False) -> Callable[[str, Path], None]:
    def download(package: str, prefix: Path) -> None:
        events.append("download")
        write_script(prefix / "bin" / "example-server", "")
        if fails:
            raise RuntimeError("connection reset")

    return download


def test_a_download_is_announced_first_and_happens_once(tmp_path, monkeypatch):
    events = []
    monkeypatch.setattr(programs, "_download", fake_download(events))
    for _ in range(2):
        assert find_or_fetch(["example-server"], "example", events.append, cache=tmp_path).is_file()
    assert "Fetching example from conda-forge" in events[0]
    assert events[1:] == ["download"]


def test_an_interrupted_download_is_explained_and_then_done_again(tmp_path, monkeypatch):
    events = []
    monkeypatch.setattr(programs, "_download", fake_download(events, fails=True))
    with pytest.raises(SetupError, match=r"connection reset.*install example-server"):
        find_or_fetch(["example-server"], "example", print, cache=tmp_path)
    monkeypatch.setattr(programs, "_download", fake_download(events))
    find_or_fetch(["example-server"], "example", print, cache=tmp_path)
    assert events == ["download", "download"]
