"""`asklater wake`."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from asklater.adapters.hooks.hosts import HOSTS
from asklater.adapters.hooks.parked import ParkedCall, ParkedCalls
from asklater.cli.agent_side import explaining_faults
from asklater.domain.text import one_line

if TYPE_CHECKING:
    from asklater.client.clients import Client

_POLL_SECONDS, _MOST_AT_ONCE = 1, 8


def parser() -> argparse.ArgumentParser:
    reader = argparse.ArgumentParser(prog="asklater wake", description=wake.__doc__, allow_abbrev=False)
    reader.add_argument(
        "--for", dest="host", required=True, type=str.lower, choices=HOSTS, help="The host. Required"
    )
    reader.add_argument(
        "--once", action="store_true", help="Resume what is decided now, wait for it, and exit"
    )
    reader.add_argument(
        "command",
        nargs="*",
        metavar="COMMAND",
        help="What resumes a session, after --, if not the usual. It gets the session's id and a prompt",
    )
    return reader


def wake() -> None:
    """Resume this machine's parked coding agents as their calls are decided."""
    reader = parser()
    options = reader.parse_args(sys.argv[2:])
    name, *arguments = options.command or HOSTS[options.host].resume
    if not (program := shutil.which(name)):
        reader.error(f"{name} isn't on PATH. Give the command that resumes a session after --")

    from asklater.client.clients import Client
    from asklater.client.errors import Unreachable

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with explaining_faults(reader), Client() as client:
        waker, is_out = (
            Waker(client, ParkedCalls(options.host), [os.path.abspath(program), *arguments]),
            False,
        )
        if options.once:
            while waker.step():
                waker.wait()
            return
        _say(f"Waiting for decisions on the calls that {options.host} parked here.")
        while True:
            try:
                waker.step()
                is_out = False
            except Unreachable as outage:
                if not is_out:
                    _say(f"{outage} Still trying.")
                is_out = True
            time.sleep(_POLL_SECONDS)


class Waker:
    def __init__(self, client: "Client", parked: ParkedCalls, command: Sequence[str]) -> None:
        self._client, self._parked, self._command = client, parked, command
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def step(self) -> bool:
        """Resume each session that has news and isn't running, and say whether any now runs."""
        for session in [each for each, process in self._running.items() if process.poll() is not None]:
            if code := self._running.pop(session).returncode:
                _say(f"The session {session} ended with the exit code {code}.")
        decided = defaultdict(list)
        for call in (each for each in self._parked.all() if each.session not in self._running):
            if (status := self._client.status(call.id)) and status.outcome == "withdrawn":
                self._parked.take(call.id)
            elif status and status.status == "resolved" and status.revision > call.revision:
                decided[call.session].append(call)
        for calls in list(decided.values())[: _MOST_AT_ONCE - len(self._running)]:
            if taken := [each for each in calls if self._parked.take(each.id)]:
                self._resume(taken)
        return bool(self._running)

    def wait(self) -> None:
        for process in self._running.values():
            process.wait()

    def _resume(self, calls: Sequence[ParkedCall]) -> None:
        from asklater.client.background import WAKE_UP

        first, ids = calls[0], " and ".join(each.id for each in calls)
        prompt = f"{WAKE_UP}{ids} has been decided. Make the very same call again to learn how, and go on."
        _say(f"Resuming the session {first.session} in {first.folder}.")
        try:
            self._running[first.session] = subprocess.Popen(
                [*self._command, first.session, prompt],
                cwd=first.folder,
                env=os.environ | first.environment,
                stdin=subprocess.DEVNULL,
            )
        except (OSError, ValueError) as error:
            _say(f"It can't be resumed: {error}")


def _say(text: str) -> None:
    print(one_line(text, 500), file=sys.stderr, flush=True)
