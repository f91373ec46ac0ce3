"""The demo's agents, which raise its packets and resume, and what the terminal says of them."""

import json
import time
from collections import Counter
from collections.abc import Set
from datetime import timedelta
from os.path import commonprefix
from typing import Any

from rich.text import Text

from asklater.cli.demo.stage import DATA, PATIENCE, Stage
from asklater.cli.output import console, plain, print_table, say
from asklater.client.call import Call
from asklater.domain.answers import NEEDS_INFORMATION
from asklater.domain.status import Outcome, Source, State, Status
from asklater.domain.text import count, one_line
from asklater.domain.view import View

_VALUE = 60
_SOURCES: dict[str | None, str] = {
    Source.TIMEOUT: "timed out",
    Source.OVER_BUDGET: "over budget",
    Source.NEVER_ESCALATE: "never escalated",
    Source.PRECEDENT: "rejected before",
    Source.AGENT: "by the agent",
    Source.RULE: "by a rule",
}


def print_resumed(stage: Stage, status: Status) -> None:
    record = stage.record(status.id or "")
    if record is None or status.status == State.INVALID:
        _print_line("", status.id or "", "is invalid", "red", "; ".join(map(str, status.errors)))
        return
    people = " and ".join(stage.slack.user(person).name for person in status.decided_by)
    why = people if status.source == Source.HUMAN else _SOURCES.get(status.source, str(status.source))
    why += ", in bulk" if record.decision and record.decision.bulk else ""
    _print_line(record.question.raised_by, record.id, *_next_step(record, status), why)
    for name, (old, new) in record.changes.items():
        print_aside(f"{name}: {_change(old, new)}")
    if status.invalidated_steps:
        print_aside(f"redoes: {', '.join(status.invalidated_steps)}")
    if status.outcome == Outcome.REJECTED and status.note:
        print_aside(f"“{status.note}”")


def print_aside(text: str) -> None:
    console().print(plain(f"{'':<10}{one_line(text, 300)}", "dim"), soft_wrap=True)


def print_parked(agent: str, packet_id: str) -> None:
    _print_line(agent, packet_id, "asks", "yellow", "waits for the next digest, and is in /escalations now")


def print_outcomes(statuses: dict[str, Status | None]) -> list[str]:
    """Print a table of the outcomes, and return the ids that aren't resolved."""
    resolved = {id: each for id, each in statuses.items() if each and each.status == State.RESOLVED}
    left = [id for id in statuses if id not in resolved]
    tally = Counter((str(each.source), str(each.outcome)) for each in resolved.values())
    say(f"\n{count(len(statuses), 'packet')}: {len(resolved)} resolved, {len(left)} unresolved.\n", "bold")
    print_table(["Source", "Outcome", "Packets"], [[*kind, str(n)] for kind, n in sorted(tally.items())])
    return left


def _change(old: object, new: object) -> str:
    """Return "old → new". Long values start at the word where they first differ."""
    texts = [str(old), str(new)]
    start = commonprefix(texts).rfind(" ") + 1 if max(map(len, texts)) > _VALUE else 0  # noqa: RUF071
    return " → ".join(("…" if start else "") + one_line(text[start:], _VALUE) for text in texts)


def _next_step(record: View, status: Status) -> tuple[str, str]:
    """What the branch does now, and the colour for that."""
    chosen = next((each.description for each in record.packet.options if each.key == status.option_key), None)
    match status.outcome:
        case Outcome.OPTION if status.approved:
            edited = " as edited" if status.edited else ""
            return f"resumes: {chosen}; may run {status.tool}{edited}", "green"
        case Outcome.OPTION:
            return f"resumes: {chosen}", "green"
        case Outcome.SAFE_OPTION:
            return f"plays safe: {chosen or 'no action'}", "yellow"
        case Outcome.WRITE_IN:
            return f"resumes with a written answer: “{status.note}”", "green"
        case Outcome.REJECTED if status.reason_class == NEEDS_INFORMATION:
            return "is asked a question", "yellow"
        case Outcome.REJECTED:
            return f"replans: {(status.reason_class or 'rejected').replace('_', ' ')}", "red"
        case Outcome.WITHDRAWN:
            return "withdrawn", ""
    return "stops its branch", "red"


def _print_line(agent: str, packet_id: str, step: str, colour: str, why: str) -> None:
    line = Text.assemble(
        plain(f"{one_line(agent, 20):<9} ", "cyan"),
        plain(f"{one_line(packet_id, 60):<26} "),
        plain(one_line(step, 160), colour),
        plain(f" ({one_line(why, 400)})", "dim"),
    )
    console().print(line, soft_wrap=True)


# A coding agent's commands, as a gate would send them. The preset allows the first.
_COMMANDS = {
    "git-log": "git log --oneline -5",
    "test-cart": "go test ./cart",
    "test-checkout": "go test -race ./checkout",
}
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
        for packet_id, command in _COMMANDS.items():
            asker = {"task_id": "fix-cart", "raised_by": "fixer", "pipeline": "demo"}
            self._send(
                Call("Bash", {"command": command}, asker, place={"folder": "/srv/shop"}).packet(packet_id)
            )
        for packet_id in WITHDRAWN:
            self._stage.client.withdraw(packet_id)
        self.await_decisions(brief | set(WITHDRAWN))

    def await_decisions(self, packet_ids: Set[str]) -> None:
        """Wait for these decisions. It gives up quietly: what is left unresolved shows in the statuses."""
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
        """Ask the same question again, with what the reviewer wanted to know as its context."""
        answer = {
            "id": f"{packet_id}-answer",
            "follows": packet_id,
            "context": _ANSWERS.get(packet_id, _NO_ANSWER),
        }
        self._send(self._sent[packet_id] | answer)
        print_aside(
            f"It answers in {answer['id']}, which goes straight to that reviewer and spends no budget."
        )
