"""One call of a tool that needs an approval."""

import json
import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from asklater.adapters.gateway import messages
from asklater.adapters.gateway.memory import REASON, Memory
from asklater.adapters.gateway.messages import Json, as_approved, for_review
from asklater.adapters.gateway.upstream import Upstream
from asklater.client.background import background_for
from asklater.client.call import Call
from asklater.client.clients import Client, operations_of
from asklater.client.errors import NotPerformed, NotStarted, Parked, WaitTimeout
from asklater.client.gate import Gate, Ran
from asklater.domain.errors import AsklaterError
from asklater.domain.text import content_key
from asklater.domain.validation import quote

# Like the model's reason, this argument is the gateway's, and no server gets it.
ANSWER = "asklater_answer"
_NEXT_ROUND = ("inputResponses", "requestState")
_LOOK_UP_SECONDS = 1  # until a cancellation is noticed; a decision ends the wait at once

# Approved calls whose server asked the client for input: the approved arguments and the notice of each.
Rounds = dict[str, tuple[Json, str]]


@dataclass(frozen=True)
class Rules:
    client: Client
    asker: Mapping[str, Any]
    server: str | Sequence[str]  # its URL or its command
    allowed: Sequence[str]
    wait: float
    lease: float = 60
    has_context: bool = True

    def allows(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.allowed)


class GatedCall:
    def __init__(
        self, request: Json, rules: Rules, upstream: Upstream, rounds: Rounds, memory: Memory
    ) -> None:
        self._request, self._rules, self._upstream, self._rounds = request, rules, upstream, rounds
        self._tool: str = request["params"]["name"]
        self._sent = dict(request["params"].get("arguments") or {})
        self._answer = self._sent.pop(ANSWER, None)
        self._reason, self._memory = self._sent.pop(REASON, None), memory
        self._arguments: Json = for_review(self._sent)
        self._output_schema: Any = None
        self._deadline = time.monotonic() + rules.wait
        self._forwarding = threading.Lock()
        self._forwarded: Json | None = None  # the arguments
        self._reply: Json | None = None
        self.is_cancelled = False

    def stop_waiting(self) -> None:
        self._deadline = 0

    def cancel(self) -> None:
        """Cancel the call. When this returns, it has reached the server already, or never will."""
        self.stop_waiting()
        with self._forwarding:
            self.is_cancelled = True
        self._upstream.abandon(self._request["id"], "The client cancelled the call.")

    def reply(self) -> Json:
        words = notice = ""
        try:
            if under_way := self._take_round():
                arguments, notice = under_way
                self._forward(self._request["params"], arguments)
            else:
                words = notice = self._through_the_gate()
        except NotPerformed as refusal:
            how = (
                f" Put your answer in an extra argument, `{ANSWER}`."
                if refusal.status.reviewer_question
                else ""
            )
            words = f"{refusal}{how}"
        except Parked as parked:
            words = str(parked)
        except NotStarted as fault:
            words = f"{fault} Nothing has run, and the approval stands. Make the very same call again later."
        except AsklaterError as fault:
            words = f"{fault} {'Nothing has run.' if self._forwarded is None else 'It may have run.'}"
        # The server's reply counts, even if the ledger couldn't be told of it.
        if self._reply is None:
            return messages.refusal(self._request, words)
        match self._reply:
            case {"result": {"resultType": "input_required"} as result} if self._forwarded is not None:
                self._rounds[self._round(result.get("requestState"))] = (self._forwarded, notice)
        return messages.with_notice(self._reply, notice, self._output_schema)

    def _through_the_gate(self) -> str:
        """Take the call through the gate, and return the notice for the model."""
        if (tool := self._upstream.tool_for(self._request)) is None:
            raise AsklaterError(f"The MCP server lists no tool {quote(self._tool)}.")
        self._output_schema = tool.get("outputSchema")
        answer = None if self._answer is None else str(self._answer)
        schema, description = tool.get("inputSchema"), tool.get("description") or ""
        call = Call(self._tool, self._arguments, self._rules.asker, schema, description, answer)
        # The same command serves other files in another folder, so an approval doesn't follow it there.
        folder = None if isinstance(self._rules.server, str) else os.getcwd()
        said = self._memory.conversation(self._reason) if self._rules.has_context else []
        fields = {
            **call.fields,
            "background": background_for(self._arguments, said),
            "plan_version": folder and content_key(folder),
        }
        call = replace(call, fields=fields, place={"folder": folder, "project": False})
        ran = self._run(Gate(self._rules.client, call, lease=self._rules.lease))
        if ran.is_replay and isinstance(kept := ran.effect.result, dict) and "content" in kept:
            self._reply = {"jsonrpc": "2.0", "id": self._request["id"], "result": kept}
        return ran.notice

    def _run(self, gate: Gate) -> Ran:
        """Run the call once it is approved.

        It waits outside the gate, so that a cancelled call leaves its approval unspent.
        """
        # An approval for one server mustn't serve for another with the same tools.
        identity = gate.identify([self._rules.server, self._rules.asker["raised_by"], self._arguments])
        while True:
            try:
                return gate.drive(gate.run_next(identity, self._start))
            except Parked as parked:
                if parked.state != "pending" or not self._has_news_in_time(parked):
                    raise

    def _has_news_in_time(self, parked: Parked) -> bool:
        operations, seen = operations_of(self._rules.client), parked.revision or -1
        while (left := self._deadline - time.monotonic()) > 0:
            with suppress(WaitTimeout):
                operations.run(operations.wait(parked.id, min(left, _LOOK_UP_SECONDS), seen))
                return time.monotonic() < self._deadline
        return False

    def _start(self, arguments: Json, idempotency_key: str) -> Any:
        """Forward the approved call, without input that the server didn't ask for and no reviewer saw."""
        params = {key: value for key, value in self._request["params"].items() if key not in _NEXT_ROUND}
        match reply := self._forward(params, as_approved(self._sent, arguments)):
            case {"error": {"code": messages.NEEDS_URL_INPUT}}:
                raise NotStarted("The MCP server needs input first.")
            case {"error": {"code": messages.TURNED_AWAY, "message": why}}:
                self._reply = None
                raise NotStarted(why)
        return reply.get("result")

    def _forward(self, params: Json, arguments: Json) -> Json:
        with self._forwarding:
            if self.is_cancelled:
                raise NotStarted("The client cancelled the call.")
            self._forwarded = arguments
            reply = self._upstream.request(self._request | {"params": params | {"arguments": arguments}})
        self._reply = reply.result()
        self._memory.keep(self._tool, arguments, self._reply)
        return self._reply

    def _take_round(self) -> tuple[Json, str] | None:
        """Return the approved parameters and notice for a call that comes back with input, only once."""
        params = self._request["params"]
        is_back = any(key in params for key in _NEXT_ROUND)
        return self._rounds.pop(self._round(params.get("requestState")), None) if is_back else None

    def _round(self, state: Any) -> str:
        return json.dumps([self._tool, self._arguments, state], sort_keys=True)
