"""Passing messages between the client, on stdio, and the server. Only a tool call is ever held back."""

import threading
import traceback
from contextlib import suppress
from typing import Any, BinaryIO

from asklater.adapters.gateway import messages
from asklater.adapters.gateway.gated_call import GatedCall, Rounds, Rules
from asklater.adapters.gateway.memory import REASON, Memory
from asklater.adapters.gateway.messages import Json, dumps, loads
from asklater.adapters.gateway.upstream import Server, Upstream
from asklater.client.clients import operations_of
from asklater.domain.errors import AsklaterError

_SECONDS_TO_END = 5
_SECONDS_FOR_A_CALL_WITHOUT_ITS_CLIENT = 600


class Relay:
    """The relay between client and server, with a thread for each direction and for each gated call."""

    def __init__(self, server: Server, rules: Rules, from_client: BinaryIO, to_client: BinaryIO) -> None:
        self._server, self._upstream, self._rules = server, Upstream(server), rules
        self._calls: dict[str | int | None, tuple[GatedCall, threading.Thread]] = {}
        self._rounds: Rounds = {}
        self._memory, self._has_called = Memory(rules.allows), False
        self._input, self._output = from_client, to_client
        self._writing = threading.RLock()
        self._over, self._client_left = threading.Event(), False

    def run(self) -> None:
        """Relay messages until either side ends."""
        try:
            with self._server.running():
                server_side = threading.Thread(target=self._serve_server, daemon=True)
                server_side.start()
                threading.Thread(target=self._serve_client, daemon=True).start()
                self._over.wait()
                if not self._client_left:
                    raise AsklaterError("The MCP server stopped.")
                server_side.join(_SECONDS_TO_END)
        finally:
            self._end_calls(_SECONDS_TO_END)

    def _serve_server(self) -> None:
        try:
            self._upstream.pump(lambda line: self._write(self._memory.passing(line)))
        finally:
            self._over.set()

    def _serve_client(self) -> None:
        try:
            for line in self._input:
                if text := line.decode("utf-8-sig", "replace").strip():
                    self._read(text)
            self._end_calls(_SECONDS_FOR_A_CALL_WITHOUT_ITS_CLIENT)
            if self._has_called:  # clients also connect just to list the tools
                operations = operations_of(self._rules.client)
                operations.run(operations.report_stop(self._rules.asker["task_id"]))
            self._client_left = True
            self._server.finish()
        finally:
            self._over.set()

    def _read(self, text: str) -> None:
        try:
            sent = loads(text)
            dumps(sent)  # fails here, and not half way, for one that is nested too deeply
        except (ValueError, RecursionError):
            self._tell(messages.error(None, messages.PARSE_ERROR, "Each line must be JSON."))
            return
        for message in sent if isinstance(sent, list) else [sent]:
            if fault := messages.fault_in(message) or self._clash(message):
                self._tell(messages.error(message, messages.INVALID_REQUEST, fault))
            else:
                self._route(message)

    def _clash(self, message: Any) -> str | None:
        """Return an error if a request reuses a gated call's id, since their replies would be mixed up."""
        return (
            "That id is in use." if "method" in message and messages.id_of(message) in self._calls else None
        )

    def _route(self, message: Json) -> None:
        method, params = message.get("method"), message.get("params")
        self._has_called |= method == messages.CALL
        if method == messages.CALL and not self._rules.allows(message["params"]["name"]):
            call = GatedCall(message, self._rules, self._upstream, self._rounds, self._memory)
            thread = threading.Thread(target=self._answer, args=[message, call], daemon=True)
            self._calls[message["id"]] = (call, thread)
            thread.start()
            return
        if method == "notifications/cancelled" and (
            held := self._calls.get(messages.id_of(params, "requestId"))
        ):
            held[0].cancel()
        if method == messages.CALL:
            (message["params"].get("arguments") or {}).pop(REASON, None)
        if self._rules.has_context:
            self._memory.expect(message)
        self._server.send(message)

    def _answer(self, request: Json, call: GatedCall) -> None:
        try:
            reply = call.reply()
        except Exception as bug:  # the client would otherwise wait for ever
            traceback.print_exc()
            reply = messages.refusal(
                request, f"The gateway failed ({type(bug).__name__}). Its log says more."
            )
        # In one step, so that the id is free once the client has its reply, and exiting can't lose that.
        with self._writing:
            del self._calls[request["id"]]
            if not call.is_cancelled:
                self._write(messages.as_line(reply))

    def _end_calls(self, patience: float) -> None:
        """End the gated calls. Any that the server has are awaited, so the ledger learns their outcome."""
        with self._writing:
            held = list(self._calls.values())
        for call, _ in held:
            call.stop_waiting()
        for _, thread in held:
            thread.join(patience)

    def _tell(self, message: Json) -> None:
        self._write(messages.as_line(message))

    def _write(self, line: bytes) -> None:
        with self._writing, suppress(OSError):  # a client that left also ends the input
            self._output.write(line)
            self._output.flush()
