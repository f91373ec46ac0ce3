"""The Monday's agents: they raise its packets, and resume as the decisions stream answers them."""

import json
import time
from collections.abc import Set
from datetime import timedelta
from typing import Any

from asklater.cli.demo.narration import print_aside, print_parked, print_resumed
from asklater.cli.demo.stage import DATA, PATIENCE, Stage
from asklater.domain.answers import NEEDS_INFORMATION
from asklater.domain.status import State, Status

WITHDRAWN = ["wishlist-limit"]
# A packet that is raised only once another is resolved, by the id of that other.
SEQUELS = {"delete-dormant-accounts": "dormant-accounts-again"}
_ANSWERS = {
    "discount-stacking": "All 41 are clearance items. With both discounts they would lose €6.20 each."
}
_NO_ANSWER = (
    "A real agent would look into that and answer here. This one is scripted, and has nothing to add."
)
_BRIEF = timedelta(seconds=10)


class Agents:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.packets: dict[str, Any] = {
            packet["id"]: packet for packet in json.loads((DATA / "monday.json").read_bytes())
        }
        self.parked: set[str] = set()
        self._sent: dict[str, dict[str, Any]] = {}
        self._heard: set[tuple[str | None, int]] = set()
        self._last_entry = b"0"

    def work(self) -> None:
        """Raise the packets in order, since that decides which the budget covers. Brief timeouts run out."""
        brief = set()
        for packet_id in self.packets:
            if packet_id not in SEQUELS.values():
                receipt = self._ask(packet_id)
                if receipt.expires_at and receipt.expires_at < self._stage.service.context.clock() + _BRIEF:
                    brief.add(packet_id)
        for packet_id in WITHDRAWN:
            self._stage.client.withdraw(packet_id)
        self.await_decisions(brief | set(WITHDRAWN))

    def await_decisions(self, packet_ids: Set[str]) -> None:
        """Gives up quietly: what is left unresolved shows in the statuses."""
        give_up_at = time.monotonic() + PATIENCE
        while self.parked & packet_ids and time.monotonic() < give_up_at:
            self.listen()

    def listen(self, wait_ms: int | None = 500) -> None:
        """Resume each branch that has a new decision, whoever raised its packet."""
        queue = self._stage.service.queue
        reply: Any = queue.redis.xread({queue.keys.decisions: self._last_entry}, block=wait_ms)
        for entry, fields in reply[0][1] if reply else []:
            self._last_entry = entry
            status = Status.model_validate_json(fields[b"decision"])
            # The stream delivers at least once.
            if (status.id, status.revision) not in self._heard:
                self._heard.add((status.id, status.revision))
                self._resume(status)

    def statuses(self) -> dict[str, Status | None]:
        return {packet_id: self._stage.client.status(packet_id) for packet_id in self.packets}

    def _ask(self, packet_id: str) -> Status:
        return self._send(self.packets[packet_id])

    def _send(self, packet: dict[str, Any]) -> Status:
        self.parked.add(packet["id"])
        self._sent[packet["id"]] = packet
        return self._stage.client.ask(packet)

    def _resume(self, status: Status) -> None:
        packet_id = status.id or ""
        self.parked.discard(packet_id)
        print_resumed(self._stage, status)
        if (sequel := SEQUELS.get(packet_id)) and self._ask(sequel).status == State.PENDING:
            print_parked(self.packets[sequel]["raised_by"], sequel)
        if status.reason_class == NEEDS_INFORMATION and packet_id in self._sent:
            self._answer(packet_id)

    def _answer(self, packet_id: str) -> None:
        """The same question again, with what the reviewer wanted to know as its context."""
        answer = {
            "id": f"{packet_id}-answer",
            "follows": packet_id,
            "context": _ANSWERS.get(packet_id, _NO_ANSWER),
        }
        self._send(self._sent[packet_id] | answer)
        print_aside(
            f"It answers in {answer['id']}, which goes straight to that reviewer and spends no budget."
        )
