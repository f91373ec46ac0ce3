"""The command line."""

import sys

from asklater.cli.agent_side import AGENT_SIDE, agent_side_command, needing_extra


def main() -> None:
    if sys.argv[1:] and sys.argv[1] in AGENT_SIDE:
        agent_side_command(sys.argv[1])()
        return

    # The base install has this script too, but none of the libraries that it needs.
    with needing_extra("server", "The asklater command"):
        from asklater.cli.app import app

        app(prog_name="asklater")
