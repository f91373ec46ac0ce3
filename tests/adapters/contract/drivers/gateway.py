"""`asklater gateway`, before a server on the MCP SDK. Both are on threads, joined by pipes."""

import io
import threading
from contextlib import contextmanager

from asklater.adapters.gateway.upstream import StdioServer
from tests.adapters.gateway.kit import pipe, relayed, words


class Shop(StdioServer):
    def __init__(self, world):
        super().__init__([])
        self._world = world

    @contextmanager
    def running(self):
        import anyio

        (reading, self._input), (self._output, writing) = pipe(), pipe()
        (thread := threading.Thread(target=anyio.run, args=[self._serve, reading, writing])).start()
        with self._output:
            yield
            thread.join()

    async def _serve(self, *pipes):
        import anyio
        from mcp.server.mcpserver import MCPServer
        from mcp.server.stdio import stdio_server

        shop = MCPServer("shop", log_level="CRITICAL")

        @shop.tool()
        def pay(to: str, cents: int) -> str:
            return self._world.pay(to, cents)

        reading, writing = (anyio.wrap_file(io.TextIOWrapper(each)) for each in pipes)
        async with reading, writing, stdio_server(reading, writing) as streams:
            await shop._lowlevel_server.run(*streams, shop._lowlevel_server.create_initialization_options())


def start(world):
    def call(arguments, answer):
        told = words(peer.call("pay", **arguments | ({"asklater_answer": answer} if answer else {})))
        return told, any(sign in told for sign in ("Nothing has run", "may have run"))

    with relayed(Shop(world), world.task, lease=world.lease) as peer:
        peer.greet()
        world.repeat(call)


resume = start
