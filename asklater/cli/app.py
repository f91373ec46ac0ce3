"""Every command, in the order of the help page.

Commands import SQLAlchemy and Bolt inside their functions, so that the others start quickly.
"""

from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from asklater.cli.agent_side import AGENT_SIDE, agent_side_command
from asklater.cli.browse import list_packets, show
from asklater.cli.decide import decide, redeliver, settle
from asklater.cli.demo import demo
from asklater.cli.digest import digest
from asklater.cli.history import export, prune, verify
from asklater.cli.insights import metrics, replay, rules, suggestions
from asklater.cli.keys import keys
from asklater.cli.output import ExplainingGroup
from asklater.cli.pause import pause, unpause, withdraw
from asklater.cli.push import push, schema, validate
from asklater.cli.report import report
from asklater.cli.serve import serve
from asklater.cli.setup import config, doctor, init, reload
from asklater.cli.status import status

COMMANDS: list[Callable[..., None]] = [
    init,
    serve,
    doctor,
    status,
    reload,
    config,
    pause,
    unpause,
    withdraw,
    demo,
    digest,
    list_packets,
    show,
    decide,
    redeliver,
    settle,
    metrics,
    report,
    suggestions,
    rules,
    export,
    verify,
    replay,
    prune,
    push,
    validate,
    schema,
    *map(agent_side_command, AGENT_SIDE),  # for the help page: `main` runs them without Typer
]

app = typer.Typer(
    cls=ExplainingGroup,
    no_args_is_help=True,
    add_completion=False,
    # Typer's own tracebacks can show local variables, and those hold tokens.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in COMMANDS:
    app.command(command.__name__.removesuffix("_packets"))(command)
app.add_typer(keys)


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
