"""A record as a row of `packets`, and back."""

from collections.abc import Mapping
from dataclasses import fields
from datetime import datetime
from operator import attrgetter, itemgetter
from typing import Any

from asklater.domain.effects import Ledger
from asklater.domain.record import Edit, Held, Pruned, Question, Record, RecordedDecision, Referral, Review
from asklater.domain.risk import Risk
from asklater.domain.rules import Decision

Row = Mapping[Any, Any]

# The fields that are columns of the same name. The rest are in `details`.
_ASIDES = (
    "undone",
    "is_follow_up",
    "referral",
    "extensions",
    "followed_by",
    "told",
    "awaits_worker",
    "by_command",
)
_QUESTION = [each.name for each in fields(Question) if each.name != "pruned"]
_REVIEW = [each.name for each in fields(Review) if each.name not in ("edit", "held", *_ASIDES)]
_RISK = ["irreversible", "must_escalate", "route", "approvals"]
_DECISION = [
    "outcome",
    "source",
    "rule",
    "option_key",
    "approved",
    "overridden",
    "seconds_to_decide",
    "config_version",
]
_SAID = ["reason_class", "note", "standing_answer"]

_ALWAYS = ["seq", "id", "revision", "rank", "approved", "resumed", "resumed_revision", "grade"]
_COLUMNS = [*_ALWAYS, *_QUESTION, *_REVIEW, *_RISK, "agent"]
_values = attrgetter(
    *_ALWAYS,
    *(f"question.{name}" for name in _QUESTION),
    *(f"review.{name}" for name in _REVIEW),
    *(f"risk.{name}" for name in _RISK),
    "question.agent",
)
_asides = attrgetter(*_ASIDES)
_question, _risk = itemgetter(*_QUESTION), itemgetter(*_RISK)


def row_of(record: Record) -> dict[str, Any]:
    """Without the columns of a decision or an effect that it doesn't have."""
    row = dict(zip(_COLUMNS, _values(record), strict=True))
    if decision := record.decision:
        row |= {name: getattr(decision, name) for name in _DECISION}
        row |= {"decided_by": list(decision.by), "decided_at": decision.at, "bulk": decision.bulk or None}
        owed = record.unfinished
        row |= {"unfinished": owed and owed.value, "pipeline": owed and record.packet.pipeline}
    if record.effect:
        effect = dict(vars(record.effect))
        row |= {
            "effect_state": effect.pop("state"),
            "lease_until": effect.pop("lease_until"),
            "effect": effect,
        }
    review = record.review
    row["held_until"] = review.held and review.held.until
    has_details = decision or review.edit.number or review.held or any(_asides(review))
    row["details"] = _details(record) if has_details else None
    return row


def _details(record: Record) -> dict[str, Any] | None:
    edit, pruned = record.review.edit, record.question.pruned
    details: dict[str, Any] = {"edits": edit.number or None, "edited_by": edit.by, "params": edit.params}
    details |= {"invalidated_steps": list(edit.invalidated_steps) or None}
    details |= {name: getattr(record.decision, name, None) for name in _SAID}
    details |= {name: getattr(record.review, name) or None for name in _ASIDES}
    if referral := record.review.referral:
        details["referral"] = list(referral)
    if held := record.review.held:
        chosen = vars(held.decision) | {"by": list(held.decision.by)}
        details["held"] = {"decision": chosen, "as_edited": held.as_edited, "at": held.at.isoformat()}
    # Queries know a pruned packet by this first key.
    marks = {"pruned": pruned.content_key, "action_key": pruned.action_key} if pruned else {}
    return marks | {name: value for name, value in details.items() if value is not None} or None


def record_of(row: Row) -> Record:
    details = row["details"] or {}
    question, review = Question(*_question(row)), Review(**{name: row[name] for name in _REVIEW})
    record = Record(row["seq"], row["id"], row["revision"], question, Risk(frozenset(), *_risk(row)), review)
    record.resumed, record.grade, record.stored = row["resumed"], row["grade"], row
    record.resumed_revision = row["resumed_revision"]
    if details:
        steps = tuple(details.get("invalidated_steps") or ())
        review.edit = Edit(details.get("params"), steps, details.get("edited_by"), details.get("edits", 0))
        question.pruned = (
            Pruned(details["pruned"], details.get("action_key")) if "pruned" in details else None
        )
        review.extensions, review.followed_by = details.get("extensions", 0), details.get("followed_by")
        review.undone, review.is_follow_up = details.get("undone", False), details.get("is_follow_up", False)
        review.told, review.awaits_worker = details.get("told", False), details.get("awaits_worker", False)
        review.by_command = details.get("by_command")
        review.referral = Referral(*details["referral"]) if "referral" in details else None
        if held := details.get("held"):
            chosen = Decision(**held["decision"] | {"by": tuple(held["decision"]["by"])})
            review.held = Held(
                chosen, held["as_edited"], datetime.fromisoformat(held["at"]), row["held_until"]
            )
    if row["outcome"] is not None:
        known: dict[str, Any] = {name: details.get(name) for name in _SAID}
        known |= {name: row[name] for name in _DECISION}
        by, bulk = tuple(row["decided_by"] or ()), bool(row["bulk"])
        record.decision = RecordedDecision(**known, by=by, at=row["decided_at"], bulk=bulk)
    if row["effect_state"]:
        record.effect = Ledger(row["effect_state"], row["lease_until"], **(row["effect"] or {}))
    return record
