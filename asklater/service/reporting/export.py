"""Decisions and audit events as flat rows, without secrets or agents' own state. The names are public."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from asklater.domain import chain
from asklater.domain.masking import Mask, hidden
from asklater.domain.status import State
from asklater.domain.times import iso
from asklater.domain.view import View, view_of
from asklater.service.context import Context
from asklater.storage import export, records
from asklater.storage.rows import row_of

DECISION_FIELDS = (
    *("id", "task_id", "run_id", "sprint", "raised_by", "category", "route", "question"),
    *("recommended_key", "confidence", "urgent", "irreversible", "must_escalate", "inquiry", "escalated"),
    *("raised_at", "shown_at", "expires_at", "status", "outcome", "option_key", "source", "rule"),
    *("decided_by", "decided_at", "seconds_to_decide", "overridden", "bulk", "other_tab", "reason_class"),
    *("note", "grade", "tool", "params", "edited", "approved", "effect", "resumed", "packet", "key"),
    *("labels", "config_version"),
)
AUDIT_FIELDS = (
    *("seq", "at", "event", "actor", "packet_id", "task_id", "sprint", "route", "rule", "detail"),
    *("masked", "previous", "hashed", "hash"),
)


WITH_TEXT = ("edited", "note", "dead_letter", "paused")
_NAMES = ("actor", "packet_id", "task_id", "sprint", "rule", "hashed")


def decisions(context: Context, sprint: str | None, since: datetime | None) -> Iterator[dict[str, Any]]:
    for record in export.packet_records(context.database, sprint, since):
        view = view_of(record, context.config)
        yield _row(DECISION_FIELDS, dict.fromkeys(DECISION_FIELDS) | row_of(view) | _derived(view))


def audit_events(context: Context, sprint: str | None, since: datetime | None) -> Iterator[dict[str, Any]]:
    config, of_no_call = context.config, Mask()
    for event in export.events(context.database, sprint, since):
        its_sprint = event.sprint or config.sprint_at(event.at)
        if sprint in (None, its_sprint):
            mask = _mask_of(context, event) if event.packet_seq and event.event in WITH_TEXT else of_no_call
            detail = shown_detail(event.event, event.detail, mask)
            row = event._asdict() | {"sprint": its_sprint, "hashed": chain.text_of(event)}
            row |= {name: hidden(row[name]) for name in _NAMES if row[name]}
            shown = {"detail": detail, "masked": detail != (event.detail or {})}
            yield _row(AUDIT_FIELDS, row | shown | {"previous": event.previous or chain.START})


def _mask_of(context: Context, event: export.Row) -> Mask:
    with context.database.read() as db:
        return view_of(records.by_seq(db, [event.packet_seq])[event.packet_seq], context.config).mask


def shown_detail(event: str, detail: dict[str, Any] | None, mask: Mask) -> dict[str, Any]:
    """Only some events quote an agent or a person. The others' words are ours, and one may be a password."""
    shown = (mask if event in WITH_TEXT else Mask()).prose(detail or {})
    if detail and "diff" in detail:
        shown["diff"] = {
            hidden(name): {side: mask.call({name: value}).popitem()[1] for side, value in sides.items()}
            for name, sides in detail["diff"].items()
        }
    return shown


def _derived(view: View) -> dict[str, Any]:
    packet, decision = view.document, view.decision
    return {
        "question": packet["question"],
        "inquiry": view.question.about_seq is not None,
        "status": State.PENDING if view.pending else State.RESOLVED,
        "bulk": bool(decision and decision.bulk),
        "other_tab": bool(view.review.other_tab),
        "reason_class": decision and decision.reason_class,
        "note": decision and decision.note,
        "params": view.params if view.packet.action else None,
        "edited": view.review.edit.params is not None,
        "effect": view.effect and view.effect.state,
        "packet": packet,
        "labels": view.labels,
    }


def _row(fields: tuple[str, ...], values: dict[str, Any]) -> dict[str, Any]:
    return {name: iso(value) if isinstance(value := values[name], datetime) else value for name in fields}
