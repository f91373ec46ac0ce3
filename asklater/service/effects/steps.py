"""The service's half of `perform`: who may run an approved action, and what its approval covers."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.domain.effects import EffectState, EffectStep, Ledger
from asklater.domain.inquiry import inquiry_about
from asklater.domain.limits import beyond_limits
from asklater.domain.outages import DOUBT_RULES
from asklater.domain.packet import Packet
from asklater.domain.posts import Topic
from asklater.domain.record import Record
from asklater.domain.risk import assess
from asklater.domain.rules import Decision, params_fingerprint
from asklater.domain.status import Outcome, Problem, Source, State
from asklater.domain.text import fingerprint
from asklater.domain.times import iso, parse_duration
from asklater.domain.validation import Parsed
from asklater.service.context import Context
from asklater.service.effects import ledgers
from asklater.service.effects.resumes import take_report
from asklater.service.intake.admission import Admission, invalid
from asklater.service.review.resolution import resolve
from asklater.storage import audit, doubts, records
from asklater.storage.tables import refusals, task_ends

_OUTCOME_KNOWN = Decision(Outcome.WITHDRAWN, Source.AGENT, "the worker reported the outcome after all")


def take_step(db: sa.Connection, context: Context, step: EffectStep, now: datetime) -> dict[str, Any]:
    config = context.config
    record = records.by_id(db, [step.id]).get(step.id)
    if record is None and not db.scalar(sa.select(refusals.c.id).where(refusals.c.id == step.id)):
        return invalid([Problem(field="id", message="is no packet's id; check it, or send the packet first")])
    receipt: dict[str, Any] = {"status": State.ACCEPTED, "id": step.id}
    if step.step in ("resumed", "gave_up"):
        take_report(db, step, record, now)
        return receipt
    if record is None:
        return receipt | _only(EffectState.NOT_APPROVED, "The packet was invalid.")
    if record.pending:
        return receipt | _only(EffectState.PENDING, "Nobody has decided yet.")
    if not record.approved:
        why = f"The outcome is {record.outcome}, from {record.source}."
        return receipt | _only(EffectState.NOT_APPROVED, why if record.tool else "The packet has no action.")
    ledger, other_call = record.ledger, _other_call(record, step)
    if other_call and ledger.state != EffectState.APPROVED:
        # The approved call keeps its state, but this caller mustn't take that for its own call's.
        return receipt | _only(EffectState.STALE, f"{other_call} The approved call is {ledger.state}.")
    ledger.advance(step, now, other_call or _obstacle(db, config, record, step, now))
    _keep(db, config, record, ledger, record.raised_by, now)
    effect = {
        "state": ledger.state,
        "params": record.params,
        "edited": record.detail("params") is not None,
        "idempotency_key": record.idempotency_key,
        "result": ledger.result,
        "reason": ledger.reason,
        "question_id": ledger.question_id,
    }
    return receipt | {"effect": effect, "turn": ledger.turn_of(step.holder), "run": ledger.runs}


def sweep_leases(context: Context) -> None:
    with context.database.read() as db:
        if not records.with_lapsed_lease(db, context.clock()):
            return
    with context.database.write() as db:
        now = context.clock()
        for record in records.with_lapsed_lease(db, now):
            ledger = record.ledger
            ledger.lapse()
            _keep(db, context.config, record, ledger, audit.SERVICE, now)
            # Another worker may have found it executing, and acknowledged the decision.
            ledgers.deliver_again(db, record)
            if ledger.lapses == 1:
                event = audit.about(record, now, "interrupted", audit.SERVICE, follow_up=True)
                event.topic = Topic.INTERRUPTED.value
                audit.append(db, [event])


def _only(state: EffectState, reason: str) -> dict[str, Any]:
    return {"effect": {"state": state, "reason": reason}}


def _other_call(record: Record, step: EffectStep) -> str | None:
    if step.tool is not None and step.tool != record.tool:
        return "The approval is for another tool."
    # A replayed agent still means the parameters that it proposed. The reviewer's edit is what runs.
    proposed = record.packet.action.params if record.packet.action else {}
    known = [
        each["pruned"] if record.pruned else params_fingerprint(each) for each in (proposed, record.params)
    ]
    if step.params_fingerprint not in (None, *known):
        return "The approval is for other parameters."
    return None


def _obstacle(
    db: sa.Connection, config: Config, record: Record, step: EffectStep, now: datetime
) -> str | None:
    if step.step not in ("claim", "absent"):
        return None
    if record.pruned:
        return "The packet was pruned, so its parameters are gone."
    if record.unreadable:
        return "The stored packet can't be read."
    if step.plan_version is not None and step.plan_version != record.packet.plan_version:
        return "The approval is for another plan version."
    # "Run it again" is a fresh approval.
    question_id = record.ledger.question_id
    approval = records.by_id(db, [question_id])[question_id] if question_id else record
    ends_at = (approval.decided_at or now) + parse_duration(config.escalation_policy.approval_lifetime)
    if now >= ends_at:
        return f"The approval ran out at {iso(ends_at)}."
    cancelled_at = db.scalar(sa.select(task_ends.c.cancelled_at).where(task_ends.c.task_id == record.task_id))
    if cancelled_at and cancelled_at >= record.raised_at:
        return "The task was cancelled."
    if conflicts := beyond_limits(config, record.tool, record.params):
        return f"The config has changed. {conflicts[0]}"
    if approval.source != Source.HUMAN and (doubt := doubts.about(db, [record.id]).get(record.id)):
        return f"No person approved it, and {DOUBT_RULES[doubt]}."
    risk = assess(record.packet, config)
    if approval.source != Source.HUMAN and (risk.irreversible or risk.must_escalate):
        return "No person approved it, and the policy now requires that."
    if risk.approvals > max(len(approval.decided_by or []), 1):
        return f"The policy now requires {risk.approvals} approvals."
    return None


def _keep(
    db: sa.Connection, config: Config, record: Record, ledger: Ledger, actor: str, now: datetime
) -> None:
    before = record.ledger
    if ledger == before:
        return
    was_asked, is_asked = (each.state == EffectState.ESCALATED for each in (before, ledger))
    if is_asked and not was_asked:
        ledger.question_id = _ask_a_person(db, config, record, ledger.reason, now)
    ledgers.keep(db, record, ledger, actor, now)
    if was_asked and not is_asked:
        questions = records.by_id(db, [ledger.question_id or ""]).values()
        resolve(db, config, [(each, _OUTCOME_KNOWN) for each in questions if each.pending], now)
        ledgers.deliver_again(db, record)


def _ask_a_person(
    db: sa.Connection, config: Config, record: Record, reason: str | None, now: datetime
) -> str:
    packet = inquiry_about(record, reason)
    text = packet.model_dump_json(exclude_unset=True)
    parsed: Parsed[Packet] = Parsed(packet, text, {"id": packet.id}, fingerprint(text.encode()))
    admission = Admission(db, config, now, [parsed])
    admission.take_inquiry(parsed, record)
    admission.save()
    return packet.id
