"""What the commands in `AGENT_SIDE` share. Typer isn't installed beside an agent, so they use argparse."""

import argparse
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

from asklater.domain.errors import AsklaterError

# These run without Typer. Each is a module beside this one, with a function of its name and `parser()`.
AGENT_SIDE = ("ask", "mcp", "gateway", "hook", "wake")


def agent_side_command(name: str) -> Callable[[], None]:
    command: Callable[[], None] = getattr(import_module(f"asklater.cli.{name}"), name)
    return command


def parser_for(
    command: Callable[[], None], *, without_task: str = "Required", without_agent: str | None = None
) -> argparse.ArgumentParser:
    """Return a command's parser, with the options that say who asks. The keywords are for the help page."""
    name = command.__name__
    parser = argparse.ArgumentParser(prog=f"asklater {name}", description=command.__doc__, allow_abbrev=False)
    agent = without_agent or name
    for option, variable, purpose in (
        ("--task", "ASKLATER_TASK_ID", f"The task whose budget the questions spend. {without_task}"),
        ("--run", "ASKLATER_RUN_ID", "The pipeline run, whose budget they also spend"),
        ("--agent", "ASKLATER_AGENT", f"The name that reviewers see; {agent} unless you set it"),
        ("--pipeline", "ASKLATER_PIPELINE", "The pipeline whose resume workers get the decisions"),
    ):
        given = os.environ.get(variable) or None
        parser.add_argument(option, type=as_name, default=given, help=f"{purpose} ({variable})")
    return parser


def add_wait(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("--wait", type=_seconds, default=0, metavar="SECONDS", help=f"{purpose} [default: 0]")


def add_gate_options(parser: argparse.ArgumentParser, waiting: str) -> None:
    """Add the options that the hook and the gateway share. `waiting` is the help for --wait."""
    add_wait(parser, f"{waiting}. Its card is then posted at once")
    parser.add_argument(
        "--urgent",
        type=as_name,
        metavar="REASON",
        help="Post each question at once, and mention its reviewers",
    )
    parser.add_argument(
        "--no-context",
        dest="has_context",
        action="store_false",
        help="Send only the call, and nothing that was said before it",
    )


def haste(options: argparse.Namespace) -> dict[str, object]:
    """Return the packet fields for --urgent and --wait."""
    if options.urgent:
        return {"urgent": True, "urgent_reason": options.urgent}
    return {"held": True} if options.wait else {}


def asker(
    parser: argparse.ArgumentParser, options: argparse.Namespace, agent: str, task: str | None = None
) -> dict[str, str]:
    """Return the options that say who asks as packet fields. `agent` and `task` are the defaults."""
    if not (options.task or task):
        parser.error("name the task with --task or ASKLATER_TASK_ID")
    fields = {
        "task_id": options.task or task,
        "raised_by": options.agent or agent,
        "run_id": options.run,
        "pipeline": options.pipeline,
    }
    return {name: value for name, value in fields.items() if value}


@contextmanager
def needing_extra(extra: str, what: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "asklater").startswith("asklater"):
            raise
        sys.exit(
            f"{what} needs the {extra} extra ({error.name} is missing): "
            f'install asklater again as "asklater[{extra}]".'
        )


@contextmanager
def explaining_faults(parser: argparse.ArgumentParser) -> Iterator[None]:
    try:
        yield
    except AsklaterError as error:
        parser.exit(2, f"{error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Interrupted.\n")


def as_name(text: str) -> str:
    text = text.strip()
    if not (0 < len(text) <= 200 and text.isprintable()):
        raise argparse.ArgumentTypeError("must be 1 to 200 printable characters")
    return text


def _seconds(text: str) -> float:
    try:
        if 0 <= (seconds := float(text)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("must be a number of seconds, 0 or more")
