"""A packet as the terminal shows it."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from asklater.domain.config import Config
from asklater.domain.packet import AGENT, USER, Packet, parts_in
from asklater.domain.pauses import Pause
from asklater.domain.status import Outcome, Source
from asklater.domain.text import as_written, is_exact, one_line, visible
from asklater.domain.times import in_words, iso
from asklater.domain.view import View

Field = tuple[str, str | None]

_WITHOUT_AN_OPTION: dict[str, str] = {
    Outcome.SAFE_OPTION: "take no action",
    Outcome.ABORT_BRANCH: "abort the branch",
}


def as_data(record: View, config: Config, now: datetime) -> dict[str, Any]:
    """The status that agents read, with the packet and how the service rates it."""
    return record.status(config, now) | {
        "key": record.question.key,
        "route": record.risk.route,
        "irreversible": record.risk.irreversible,
        "must_escalate": record.risk.must_escalate,
        "approvals": record.risk.approvals,
        "votes": record.review.votes or {},
        "rule": record.decision and record.decision.rule,
        "effect": record.effect and record.effect.state,
        "resumed": record.resumed,
        "config_version": record.decision and record.decision.config_version,
        "raised_at": iso(record.question.raised_at),
        "shown_at": iso(record.review.shown_at) if record.review.shown_at else None,
        "packet": record.document,
    }


def fields(record: View, now: datetime) -> Iterator[Field]:
    packet, recommendation = record.packet, record.packet.recommendation
    yield "Packet", record.id
    yield "Question", packet.question
    yield "Raised", f"{local(record.question.raised_at)} by {record.question.raised_by}"
    yield "Name", f"proved by the key {key}" if (key := record.question.key) else "claimed, through Redis"
    yield "Task", record.question.task_id
    yield "Run", record.question.run_id
    yield "Pipeline", packet.pipeline
    yield (
        "Labels",
        "\n".join(
            visible(f"{name}={json.dumps(v, ensure_ascii=False)}") for name, v in record.labels.items()
        ),
    )
    yield "Category", record.question.category
    yield "Route", record.risk.route
    yield "Handed to", record.review.assignee
    yield "Urgent", packet.urgent_reason if record.question.urgent else None
    yield "Context", packet.context
    for number, option in enumerate(packet.options, 1):
        yield f"Option {number}", option_name(packet, option.key)
        yield "  then", option.consequence
    if packet.is_recommended:
        yield "Recommended", option_name(packet, recommendation.option_key)
        yield "  confidence", recommendation.confidence
        yield "  because", recommendation.reason
    for part in parts_in(packet.background):
        yield (
            {USER: "The user said", AGENT: "The agent said"}.get(part.by, "Earlier result"),
            f"{part.tool}: {part.text}" if part.tool else part.text,
        )
    yield "Note on the tool", " ".join(record.notes)
    if packet.safe_option_key is not None:
        yield "Safe option", option_name(packet, packet.safe_option_key)
    yield "Already tried", "\n".join(f"- {attempt}" for attempt in packet.already_tried)
    yield "Blast radius", packet.blast_radius
    yield "Reversible", "No, this can't be undone" if record.risk.irreversible else "Yes"
    if packet.action:
        spell = visible if is_exact("", record.params) else as_written
        yield "Action", visible(packet.action.tool)
        yield "  runs on", option_name(packet, packet.action.option_key)
        yield "  parameters", spell(json.dumps(record.params, indent=2, ensure_ascii=False))
        for name, values in record.changes.items():
            old, new = (json.dumps(value, ensure_ascii=False) for value in values)
            yield "  edited", visible(f"{name}: {old} → {new}")
        yield "  to redo", ", ".join(record.review.edit.invalidated_steps)
        yield "  needed by", ", ".join(packet.dependent_steps or [])
    if record.risk.approvals > 1:
        votes = [
            f"{who} chose {option_name(packet, key)}" for who, key in (record.review.votes or {}).items()
        ]
        yield "Approvals", "\n".join([f"{record.risk.approvals} reviewers must agree", *votes])
    yield from _resolved(record) if record.decision else _waiting(record, now)


def _waiting(record: View, now: datetime) -> Iterator[Field]:
    deadline = f"{local(record.review.expires_at)} ({time_left(record, now)})"
    if record.review.starts_when_shown and record.review.shown_at is None:
        deadline += f", or {record.packet.timeout} after it is first shown if that is sooner"
    yield "Status", "pending"
    yield "Asks because", record.why_it_asks
    yield "Deadline", deadline
    if default := record.on_silence:
        yield "If nobody answers", _result(record.packet, default.outcome, default.option_key)
        if record.review.shown_at is None and default.outcome == Outcome.OPTION:
            yield (
                "  if its post fails",
                _result(record.packet, Outcome.SAFE_OPTION, record.packet.safe_option_key),
            )


def _resolved(record: View) -> Iterator[Field]:
    decision = record.decision
    assert decision
    yield "Status", "resolved"
    yield "Outcome", outcome(record)
    yield "Decided", f"{local(decision.at)} by {decider(record)}"
    yield "Rule", decision.rule
    yield "Config", f"version {decision.config_version}" if decision.config_version else None
    yield "Reason", decision.reason_class
    yield "Note", decision.note
    if record.packet.action:
        yield "Action approved", "Yes" if record.approved else "No"
        yield "  effect", record.effect.state if record.effect else None
        yield "  because", record.ledger.reason
    yield "Resumed", record.resumed
    yield "Graded", record.grade


def outcome(record: View) -> str:
    return _result(record.packet, record.outcome or "pending", record.option_key)


def _result(packet: Packet, kind: str, key: str | None) -> str:
    if key is None:
        return _WITHOUT_AN_OPTION.get(kind, kind.replace("_", " "))
    return option_name(packet, key) + (" (the safe option)" if kind == Outcome.SAFE_OPTION else "")


def decider(record: View) -> str:
    if not (decision := record.decision):
        return "nobody"
    people = ", ".join(decision.by)
    return f"a rule of {people}" if people and decision.source == Source.RULE else people or decision.source


def option_name(packet: Packet, key: str) -> str:
    description = next((option.description for option in packet.options if option.key == key), "")
    return f"[{key}] {description}"


def time_left(record: View, now: datetime) -> str:
    return f"in {in_words(record.review.expires_at - now)}" if record.review.expires_at > now else "overdue"


def pause_in_words(pause: Pause) -> str:
    return one_line(f"{pause.target}, by {pause.by} at {local(pause.at)}: {pause.reason}", 900)


def local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"


def unknown(packet_id: str) -> str:
    return (
        f"No packet has the id {packet_id!r}. `asklater list --status all` shows the ids; "
        "a packet that is still queued in Redis isn't among them."
    )
