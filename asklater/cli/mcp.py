"""`asklater mcp`. It runs on the agent's side, where Typer isn't installed, so it reads its own options."""

import argparse
import asyncio
import os
import sys

from asklater.domain.errors import AsklaterError

_OPTIONS = [
    ("--task", "ASKLATER_TASK_ID", None, "The task whose budget the questions spend. Required"),
    ("--run", "ASKLATER_RUN_ID", None, "The pipeline run, whose budget they also spend"),
    ("--agent", "ASKLATER_AGENT", "mcp", "The name that reviewers see; mcp unless you set it"),
    ("--pipeline", "ASKLATER_PIPELINE", None, "The pipeline whose resume workers get the decisions"),
]


def mcp() -> None:
    """Let a model ask reviewers, over MCP on stdio."""
    parser = argparse.ArgumentParser(prog="asklater mcp", description=mcp.__doc__, allow_abbrev=False)
    for option, variable, default, purpose in _OPTIONS:
        given = os.environ.get(variable) or default
        parser.add_argument(option, type=_name, default=given, help=f"{purpose} ({variable}).")
    options = parser.parse_args(sys.argv[2:])
    if options.task is None:
        parser.error("name the task with --task or ASKLATER_TASK_ID")
    try:
        from asklater.adapters.mcp import Asker, serve
    except ModuleNotFoundError as error:
        sys.exit(
            f"asklater mcp needs the mcp extra ({error.name} is missing): "
            'run pip install ".[mcp]" in a clone.'
        )
    try:
        asyncio.run(serve(Asker(options.task, options.agent, options.run, options.pipeline)))
    except AsklaterError as error:
        parser.exit(2, f"{error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Interrupted.\n")


def _name(text: str) -> str:
    text = text.strip()
    if not (0 < len(text) <= 200 and text.isprintable()):
        raise argparse.ArgumentTypeError("must be 1 to 200 printable characters")
    return text
