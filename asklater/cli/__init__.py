"""The command line."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["mcp"]:
        from asklater.cli.mcp import mcp

        mcp()
        return
    # The base install has this script too, but none of the libraries that it needs.
    try:
        from asklater.cli.app import app

        app(prog_name="asklater")
    except ModuleNotFoundError as error:
        if (error.name or "asklater").startswith("asklater"):
            raise
        sys.exit(
            f"The asklater command needs the server extra ({error.name} is missing): "
            'run pip install ".[server]" in a clone.'
        )
