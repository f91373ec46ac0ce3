"""Every command, grouped by who needs it.

Commands import SQLAlchemy and Bolt inside their functions, so that the others start quickly.
"""

from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any

import typer

from asklater.cli.agent_side import AGENT_SIDE, agent_side_command
from asklater.cli.backup import backup, restore
from asklater.cli.browse import list_packets, show
from asklater.cli.decide import decide, redeliver, settle
from asklater.cli.demo import demo
from asklater.cli.digest import digest
from asklater.cli.history import export, verify
from asklater.cli.insights import metrics, replay, rules, suggestions
from asklater.cli.keys import keys
from asklater.cli.output import ExplainingGroup
from asklater.cli.pause import pause, unpause, withdraw
from asklater.cli.prune import prune
from asklater.cli.push import push, schema, validate
from asklater.cli.report import report
from asklater.cli.serve import serve
from asklater.cli.setup import config, doctor, init, reload
from asklater.cli.status import status

# `main` runs the agent's side without Typer. Those are here for the help page.
_AGENTS = {name: agent_side_command(name) for name in AGENT_SIDE}
GROUPS: dict[str, list[Callable[..., None] | typer.Typer]] = {
    "Start here": [demo, init, serve, _AGENTS["hook"], _AGENTS["gateway"]],
    "Connect agents": [_AGENTS["wake"], _AGENTS["ask"], _AGENTS["mcp"], keys, push, validate, schema],
    "Review": [digest, list_packets, show, decide],
    "Get fewer questions": [rules, suggestions, metrics, report, replay],
    "Operate": [status, doctor, reload, config, pause, unpause, withdraw, redeliver, settle],
    "Keep the history": [backup, restore, prune, export, verify],
}


def _name(command: Callable[..., None] | typer.Typer) -> str:
    return (
        str(command.info.name)
        if isinstance(command, typer.Typer)
        else command.__name__.removesuffix("_packets")
    )


class _Grouped(ExplainingGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [_name(each) for group in GROUPS.values() for each in group]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, group in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{name:11}", self.commands[name].get_short_help_str(80)) for name in map(_name, group)]
                )


app = typer.Typer(
    cls=_Grouped,
    no_args_is_help=True,
    add_completion=False,
    # Typer's own tracebacks can show local variables, and those hold tokens.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (each for group in GROUPS.values() for each in group):
    if isinstance(command, typer.Typer):
        app.add_typer(command)
    else:
        app.command(_name(command))(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"asklater {version('asklater')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Batched human review for agent pipelines, in Slack."""
