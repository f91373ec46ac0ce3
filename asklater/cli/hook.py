"""`asklater hook`. A host runs the tool if its hook crashes or is slow, and only exit 2 stops it.

So this module imports nothing that could be missing until it is ready to turn any fault into that.
"""

import argparse
import gc
import json
import os
import shlex
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

# For all but the wait: starting, reading the event, and talking to the service.
GRACE_SECONDS = 15.0
# The host's clock starts before Python does.
_HEAD_START_SECONDS = 5
_REPORTING_SECONDS = 3
_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGBREAK")


def parser() -> argparse.ArgumentParser:
    from asklater.adapters.hooks.hosts import HOSTS
    from asklater.cli.agent_side import add_gate_options, parser_for

    reader = parser_for(hook, without_task="By default, the host's session", without_agent="the host's")
    reader.add_argument(
        "--for", dest="host", required=True, type=str.lower, choices=HOSTS, help="The host. Required"
    )
    add_gate_options(reader, "How long to wait for a decision, as far as the host's time limit allows")
    reader.add_argument(
        "--only-prompts",
        action="store_true",
        help="With --print-config: ask only where the host would prompt (PermissionRequest)",
    )
    reader.add_argument(
        "--print-config", action="store_true", help="Print the host's settings for this command, and exit"
    )
    return reader


def hook() -> None:
    """Put reviewers in front of a coding agent's tools."""
    try:
        for name in filter(vars(signal).__contains__, _SIGNALS):
            signal.signal(getattr(signal, name), lambda number, _: _block(f"It got signal {number}."))
        gc.disable()  # a tenth of this short life would go on it
        if reply := _reply():
            print(reply, flush=True)
    except BaseException as error:
        if isinstance(error, SystemExit) and error.code in (0, 2):  # argparse has said all there is to say
            raise
        _block(str(error) if type(error).__module__.startswith("asklater") else repr(error))
    # At once, since a fault while Python shuts down would change the exit code.
    os._exit(0)


def _reply() -> str:
    started = time.monotonic()
    no_event = _block_after(GRACE_SECONDS, "No whole event came on standard input.")

    from asklater.adapters.hooks.hosts import HOSTS, WHEN_PROMPTING, End, name_of, read_event
    from asklater.cli.agent_side import asker, haste

    reader = parser()
    options = reader.parse_args(sys.argv[2:])
    host = HOSTS[options.host]
    if options.print_config:
        if options.only_prompts and options.host not in WHEN_PROMPTING:
            reader.error(f"only {' and '.join(WHEN_PROMPTING)} have an event for --only-prompts")
        host = WHEN_PROMPTING[options.host] if options.only_prompts else host
        return json.dumps(host.settings(_own_command()), indent=2)
    event = read_event(sys.stdin.buffer, host)
    if isinstance(event, End):
        _report_stop(options.task or event.session)
    fields = asker(reader, options, name_of(event.host), event.session)
    wait_until = started + min(options.wait, event.host.limit - _HEAD_START_SECONDS - GRACE_SECONDS)
    _block_after(wait_until + GRACE_SECONDS - time.monotonic(), "Redis or the service didn't answer in time.")
    no_event.cancel()

    from asklater.adapters.hooks.quick import allowed_by

    if allower := allowed_by(event, fields):
        reply = event.host.let_pass() if allower == "config" else event.host.allow(event.arguments, "")
    else:
        from asklater.adapters.hooks.hook import review

        wait = max(wait_until - time.monotonic(), 0)
        reply = review(event, fields | haste(options), wait, has_context=options.has_context)
    return json.dumps(reply) if reply else ""


def _own_command() -> str:
    """Return the hook's command line. -P keeps the agent's writable folder off Python's path."""
    words = [sys.executable, "-P", "-m", "asklater", *(w for w in sys.argv[1:] if w != "--print-config")]
    return shlex.join(words)


def _report_stop(task_id: str | None) -> NoReturn:
    """Count the task, and exit with 0 whatever happens: here a host takes 2 for an order to go on."""
    threading.Timer(_REPORTING_SECONDS, os._exit, [0]).start()
    with suppress(BaseException):
        from asklater.adapters.hooks.quick import report_stop

        if task_id and not report_stop(task_id):
            from asklater.client.clients import Client, operations_of

            operations = operations_of(Client())
            operations.run(operations.report_stop(task_id))
    os._exit(0)


def _block_after(seconds: float, why: str) -> threading.Timer:
    timer = threading.Timer(seconds, _block, [why])
    timer.daemon = True
    timer.start()
    return timer


def _block(why: str) -> NoReturn:
    """Block the call by exiting with 2, from any thread, whatever the others are stuck in."""
    with suppress(BaseException):
        text = f"asklater couldn't check this call, so it is blocked. Don't work around that. {why}\n"
        os.write(2, text.encode(errors="replace"))
    os._exit(2)
