"""The service's half of `perform`: granting runs, recording outcomes, and a person's last word."""

from typing import Any

from asklater.domain.answers import Person, Verdict
from asklater.domain.decision import Decision, params_fingerprint
from asklater.domain.judge import Hold, Refuse
from asklater.domain.ledger import NOT_APPROVED, NOT_YET, EffectStep, Ledger
from asklater.domain.packet import Packet
from asklater.domain.phases import Phase
from asklater.domain.posts import Topic
from asklater.domain.reasons import Reason
from asklater.domain.record import Record
from asklater.domain.status import Outcome, Source, State
from asklater.domain.text import fingerprint
from asklater.domain.validation import Parsed
from asklater.service.effects import ledgers
from asklater.service.effects.ledgers import inquiry_about, take_report
from asklater.service.intake.admission import Admission
from asklater.service.intake.receipts import stored_refusal, unknown_id
from asklater.service.review.decisions import NO_COMMAND_LINE, check
from asklater.service.review.histories import judge_decided
from asklater.service.review.resolution import resolve
from asklater.service.transaction import Context, Transaction
from asklater.storage import audit, records

_OUTCOME_KNOWN = Decision(Outcome.WITHDRAWN, Source.AGENT, Reason.OUTCOME_REPORTED)


def take_step(tx: Transaction, step: EffectStep) -> dict[str, Any]:
    record = tx.find_own(step.id)
    if record is None and not stored_refusal(tx.db, step.id, tx.sender):
        return unknown_id()
    receipt: dict[str, Any] = {"status": State.ACCEPTED, "id": step.id}
    if step.step in ("resumed", "gave_up"):
        take_report(tx, step, record)
        return receipt
    if record is None:
        return receipt | _only(NOT_APPROVED, "The packet was invalid.")
    if (decision := record.decision) is None:
        return receipt | _only(NOT_YET, "Nobody has decided yet.")
    if not record.may_run:
        why = f"The outcome is {decision.outcome}, from {decision.source}."
        return receipt | _only(NOT_APPROVED, why if record.question.tool else "The packet has no action.")
    ledger, other_call = record.ledger, _other_call(record, step)
    if other_call and ledger.state != Phase.APPROVED:
        # The approved call keeps its state, but this caller mustn't take that for its own call's.
        return receipt | _only(Phase.STALE, f"{other_call.words} The approved call is {ledger.state}.")
    as_edited = step.model_dump(include={"category", "reversible"}, exclude_unset=True)
    ruling = judge_decided(tx, record, as_edited) if step.step in ("claim", "absent") else decision
    obstacle = other_call or _other_terms(record, step) or (ruling if isinstance(ruling, Refuse) else None)
    ledger.advance(step, tx.now, obstacle, is_paused=isinstance(ruling, Hold))
    _keep(tx, record, ledger, record.question.raised_by)
    if isinstance(ruling, Hold) and ledger.state == Phase.APPROVED:
        # Every client parks on this state.
        return receipt | _only(NOT_YET, ruling.words)
    effect = {
        "state": ledger.state,
        "params": record.params,
        "edited": record.review.edit.params is not None,
        "idempotency_key": record.idempotency_key,
        "result": ledger.result,
        "reason": ledger.reason,
        "cause": ledger.cause,
        "question_id": ledger.question_id,
    }
    return receipt | {"effect": effect, "turn": ledger.turn_of(step.holder), "run": ledger.runs}


def sweep_leases(context: Context) -> None:
    with context.database.read() as db:
        if not records.with_lapsed_lease(db, context.clock()):
            return
    with context.transaction() as tx:
        for record in records.with_lapsed_lease(tx.db, tx.now):
            ledger = record.ledger
            ledger.lapse()
            _keep(tx, record, ledger, audit.SERVICE)
            # Another worker may have found it executing, and acknowledged the decision.
            ledgers.deliver_again(tx, record)
            if ledger.lapses == 1:
                tx.save(record, "interrupted", follow_up=True, topic=Topic.INTERRUPTED.value)


def _only(state: str, reason: str) -> dict[str, Any]:
    return {"effect": {"state": state, "reason": reason}}


def _other_call(record: Record, step: EffectStep) -> Refuse | None:
    if step.tool is not None and step.tool != record.question.tool:
        return Refuse(Reason.OTHER_CALL, "another tool")
    # A replayed agent still means the parameters that it proposed. The reviewer's edit is what runs.
    proposed = record.packet.action.params if record.packet.action else {}
    known = [
        each["pruned"] if record.question.pruned else params_fingerprint(each)
        for each in (proposed, record.params)
    ]
    if step.params_fingerprint not in (None, *known):
        return Refuse(Reason.OTHER_CALL, "other parameters")
    return None


def _other_terms(record: Record, step: EffectStep) -> Refuse | None:
    if step.plan_version is not None and step.plan_version != record.packet.plan_version:
        return Refuse(Reason.OTHER_CALL, "another plan version")
    # Whoever runs it must say so too, since a model may have written the packet.
    return Refuse(Reason.NOBODY_ASKED) if record.outcome == Outcome.UNASKED and not step.unasked else None


def _keep(tx: Transaction, record: Record, ledger: Ledger, actor: str) -> None:
    before = record.ledger
    if ledger == before:
        return
    was_asked, is_asked = (each.state == Phase.ESCALATED for each in (before, ledger))
    if is_asked and not was_asked:
        ledger.question_id = _ask_a_person(tx, record, ledger.reason)
    ledgers.keep(tx, record, ledger, actor)
    if was_asked and not is_asked:
        if (inquiry := tx.find(ledger.question_id or "")) and inquiry.pending:
            resolve(tx, inquiry, _OUTCOME_KNOWN)
        ledgers.deliver_again(tx, record)


def _ask_a_person(tx: Transaction, record: Record, reason: str | None) -> str:
    packet = inquiry_about(record, reason)
    text = packet.model_dump_json(exclude_unset=True)
    parsed: Parsed[Packet] = Parsed(packet, text, {"id": packet.id}, fingerprint(text.encode()))
    admission = Admission(tx, [parsed])
    admission.take_inquiry(parsed, record)
    admission.finish()
    return packet.id


# After a restore, an action that ran can read as merely approved.
_OPEN = (Phase.ESCALATED, Phase.APPROVED, Phase.STALE)


def settle(context: Context, packet_id: str, person: Person, ran: bool) -> str | None:
    """Record a reviewer's word on whether an action ran. Returns why nothing changed, if nothing did."""
    with context.transaction() as tx:
        result = check(tx, packet_id, person)
        if result.verdict is Verdict.NOT_A_REVIEWER:
            return f"{person.id} is not a reviewer of this packet's route."
        if (record := result.record) is None:
            return f"No packet has the id {packet_id!r}."
        if not tx.config.review.command_line:
            return NO_COMMAND_LINE
        if record.question.about_seq is not None:
            [about] = tx.load(record.question.about_seq)
            return f"This is the question about an action. The action's own id is {about.id!r}."
        if not record.may_run:
            return "This packet has no approved action."
        ledger = record.ledger
        was_stale = ledger.state == Phase.STALE
        if ledger.state not in _OPEN:
            return f"The action is {ledger.state}. Only an escalated, stale or unrun one can be settled."
        # Its route may need several people to agree.
        if (inquiry := tx.find(ledger.question_id or "")) and inquiry.pending:
            return (
                f"Reviewers are still being asked. Answer that first: `asklater show {ledger.question_id}`."
            )
        if ran:
            ledger.rest(Phase.COMMITTED, "A reviewer said so from the command line.")
        else:
            ledger.rest(Phase.FAILED, "A reviewer said from the command line that it didn't take place.")
        tx.log("settled", person.id, record, detail={"ran": ran})
        ledger.is_awaited = not was_stale  # a branch that has moved on isn't woken
        ledgers.keep(tx, record, ledger, person.id)
        return None
