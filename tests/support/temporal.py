"""Temporal's own dev server, on free loopback ports."""

import subprocess
from contextlib import contextmanager

from asklater.runtime.embedded import free_port, is_listening
from asklater.runtime.programs import find_or_fetch
from asklater.runtime.queue_access import HOST
from tests.support.waiting import eventually


@contextmanager
def dev_server(folder):
    """Yields its address. It keeps its data in memory, and reads none of the developer's settings."""
    program, port = find_or_fetch(["temporal"], "temporalio-cli", print), free_port()
    words = [program, "server", "start-dev", "--headless", "--ip", HOST, "--port", str(port)]
    log = folder / "temporal.log"
    with log.open("w") as output:
        server = subprocess.Popen(words, env={"HOME": str(folder)}, stdout=output, stderr=output)
    try:
        eventually(lambda: server.poll() is not None or "Server:" in log.read_text(), timeout=60)
        assert is_listening(port), log.read_text()
        yield f"{HOST}:{port}"
    finally:
        server.kill()
        server.wait()
