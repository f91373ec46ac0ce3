"""`asklater gateway`."""

import argparse
import os
import signal
import sys
from urllib.parse import urlsplit

from asklater.cli.agent_side import (
    add_gate_options,
    asker,
    explaining_faults,
    haste,
    needing_extra,
    parser_for,
)


def parser() -> argparse.ArgumentParser:
    reader = parser_for(gateway)
    reader.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="GLOB",
        help="Tools that run without a question, in their exact letter case. Repeat it for more",
    )
    add_gate_options(reader, "How long a call waits for a decision before it is parked")
    reader.add_argument(
        "--url",
        type=_url,
        help="The server's Streamable HTTP address, in place of COMMAND. "
        "Any Authorization header comes from the environment (ASKLATER_GATEWAY_AUTHORIZATION)",
    )
    reader.add_argument("command", nargs="*", metavar="COMMAND", help="What starts the server, after --")
    return reader


def gateway() -> None:
    """Put reviewers in front of an MCP server's tools."""
    reader = parser()
    options = reader.parse_args(sys.argv[2:])
    fields = asker(reader, options, "gateway")
    if bool(options.url) == bool(options.command):
        reader.error("give either --url URL or -- COMMAND")

    from asklater.adapters.gateway.gated_call import Rules
    from asklater.adapters.gateway.relay import Relay
    from asklater.adapters.gateway.upstream import Server, StdioServer
    from asklater.client.clients import Client

    server: Server
    if options.url:
        with needing_extra("mcp", "asklater gateway --url"):
            from asklater.adapters.gateway.http_server import HttpServer
        server = HttpServer(options.url, os.environ.get("ASKLATER_GATEWAY_AUTHORIZATION", "").strip())
    else:
        server = StdioServer(options.command)
    # Leaving by an exception stops the server, and records the calls that it was running.
    for name in filter(vars(signal).__contains__, ("SIGTERM", "SIGHUP")):
        signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    with explaining_faults(reader), Client() as client:
        rules = Rules(
            client,
            fields | haste(options),
            options.url or options.command,
            options.allow,
            options.wait,
            has_context=options.has_context,
        )
        # Not `sys.stdin` and `sys.stdout`, whose locks a thread may hold when Python needs them to exit.
        Relay(server, rules, os.fdopen(0, "rb", closefd=False), os.fdopen(1, "wb", closefd=False)).run()


def _url(text: str) -> str:
    try:
        if (parts := urlsplit(text)).scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return text
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("must look like https://HOST/mcp")
