"""`asklater demo`: the whole product on this machine, with a Monday's packets and no tokens."""

import signal
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from asklater.cli.output import say

# The queue runs in a session of its own, so it would outlive a closed terminal.
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def demo(
    headless: Annotated[
        bool, typer.Option("--headless", help="Script the clicks, print the outcomes and exit.")
    ] = False,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the page's address.")] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="NUMBER", help="The page's port; 0 takes a free one.")
    ] = 0,
    report: Annotated[
        Path | None,
        typer.Option(dir_okay=False, metavar="FILE", help="Keep the report of six simulated sprints here."),
    ] = None,
) -> None:
    """Try it all against a local stand-in for Slack, with no tokens."""
    from asklater.cli.demo.plays import play_script, play_with_person
    from asklater.cli.demo.stage import set_stage

    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    try:
        with set_stage(port) as stage:
            if headless:
                play_script(stage, report)
            else:
                play_with_person(stage, open_browser=not no_browser, report=report)
    except KeyboardInterrupt:
        if headless:
            raise
        say("\nThe demo has stopped, and its data is deleted.")


def _interrupt(*_: object) -> NoReturn:
    # A second Ctrl-C mustn't cut the clean-up short.
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
