"""`asklater demo` as a process, with its terminal in a file."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

from tests.support.waiting import eventually

COMMAND = [sys.executable, "-m", "asklater", "demo"]


class Demo:
    def __init__(self, process, terminal):
        self.process, self._terminal = process, terminal

    @property
    def output(self):
        return self._terminal.read_text("utf-8")

    def says(self, pattern):
        """Wait for the terminal to show this, and return the match."""
        eventually(lambda: self.process.poll() is not None or re.search(pattern, self.output), timeout=60)
        found = re.search(pattern, self.output)
        assert found, self.output
        return found[0]

    @property
    def url(self):
        return self.says(r"http://\S+(?=\n)")


@contextmanager
def running_demo(folder, *options):
    """Its temporary files go in `folder`/tmp."""
    (folder / "tmp").mkdir()
    terminal = folder / "terminal.txt"
    with terminal.open("wb") as file:
        environment = os.environ | {"TMPDIR": str(folder / "tmp"), "PYTHONUTF8": "1"}
        process = subprocess.Popen([*COMMAND, *options], stdout=file, stderr=file, env=environment)
    try:
        yield Demo(process, terminal)
    finally:
        process.terminate()
        process.wait(30)
