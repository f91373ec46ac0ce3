"""`asklater mcp`."""

import argparse
import asyncio
import sys

from asklater.cli.agent_side import asker, explaining_faults, needing_extra, parser_for


def parser() -> argparse.ArgumentParser:
    return parser_for(mcp)


def mcp() -> None:
    """Let a model ask reviewers, over MCP on stdio."""
    reader = parser()
    fields = asker(reader, reader.parse_args(sys.argv[2:]), "mcp")
    with needing_extra("mcp", "asklater mcp"):
        from asklater.adapters.mcp import serve
        from asklater.client.asking import Asker
    with explaining_faults(reader):
        asyncio.run(serve(Asker(**fields)))
