"""Resolving a packet: holding a choice while it can be undone, and then making it final."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from asklater.domain.answers import TASK_ALLOWANCE
from asklater.domain.decision import Decision
from asklater.domain.history import scopes_of
from asklater.domain.judge import Wait, allowed_by_rules
from asklater.domain.pauses import pause_on
from asklater.domain.posts import Topic
from asklater.domain.reasons import DISTRUSTED_SILENCE, Reason
from asklater.domain.record import Edit, Held, Record
from asklater.domain.rules.weighing import Offer
from asklater.domain.status import Outcome, Source
from asklater.service.batching import first_by_bytes
from asklater.service.effects import ledgers
from asklater.service.review import sittings
from asklater.service.review.histories import judge_choice, of_rules
from asklater.service.transaction import Transaction
from asklater.storage import audit, keys, lost_answers, precedents, records, workers
from asklater.storage.allowances import note_uses


def choose(
    tx: Transaction, record: Record, decision: Decision, window: timedelta, as_edited: bool = False
) -> None:
    if not window:
        _take_effect(tx, record, decision, as_edited)
        return
    mark_shown(tx, [record])
    record.review.held = Held(decision, as_edited, tx.now, tx.now + window)
    # Earlier marks were about silence. One that comes from here on may stand for an Undo.
    lost_answers.forget(tx.db_without_saves, record.id)
    detail = {"outcome": decision.outcome, "option_key": decision.option_key}
    tx.save(record, "chosen", ",".join(decision.by), detail=detail)


def take_back(tx: Transaction, record: Record, person: str | None, why: str | None = None) -> None:
    """Take back a person's choice. With no person, the service takes back everyone's."""
    review = record.review
    theirs = {person} if person else record.choosers
    review.votes = {voter: key for voter, key in (review.votes or {}).items() if voter not in theirs} or None
    if review.edit.by in theirs:
        # The edit was part of their choice, and whoever agreed with it agreed to something else.
        review.edit, review.votes = Edit(number=review.edit.number + 1), None
    review.held, review.undone = None, True
    tx.save(record, "undone", person or audit.SERVICE, rule=why)


def close_windows(tx: Transaction, chosen: Sequence[Record]) -> None:
    """Make held choices final as their undo windows end.

    An outage is never consent, so a window that one cut into opens again after it.
    """
    if not chosen:
        return
    tx.context.clicks.note(tx.db)
    marked = lost_answers.about(tx.db, [record.id for record in chosen])
    since = min(record.review.held.at for record in chosen if record.review.held)
    outages = tx.context.heartbeat.outages(tx.db, since, tx.context.clock())
    for record in chosen:
        if (held := record.review.held) is None:
            continue
        ends = (
            each.until for each in outages if each.until > held.at and (each.since or held.at) < held.until
        )
        until = max((end + tx.config.review.undo_window for end in ends), default=held.until)
        goes_ahead = held.decision.option_key not in (None, record.packet.safe_option_key)
        if goes_ahead and record.id in marked:
            take_back(tx, record, None, "an Undo may have been lost")
        elif until > held.until:
            record.review.held = replace(held, until=until)
            tx.save(record)
        else:
            _make_final(tx, record, held)


def count_again(tx: Transaction, pending: Sequence[Record]) -> None:
    """Recount the votes, since one counts only while its voter may decide. That can complete a choice."""
    for record in pending:
        votes, action = record.review.votes or {}, record.packet.action
        for key in dict.fromkeys(votes.values()):
            if record.waiting and record.review.expires_at > tx.now:
                voters = tuple(voter for voter, chosen in votes.items() if chosen == key)
                choice = Decision(Outcome.OPTION, Source.HUMAN, Reason.RECOUNTED, key, voters)
                if isinstance(ruling := judge_choice(tx, record, choice), Decision):
                    as_edited = action is not None and key == action.option_key
                    choose(tx, record, ruling, tx.config.review.undo_window, as_edited)


def _make_final(tx: Transaction, record: Record, held: Held) -> None:
    """Make a held choice final if it stands under the config now in force, or else reopen the packet."""
    record.tighten(tx.config)
    choice, review = held.decision, record.review
    ruling = judge_choice(tx, record, choice)
    if isinstance(ruling, Decision):
        _take_effect(tx, record, ruling, held.as_edited)
    elif isinstance(ruling, Wait) and choice.option_key is not None and record.risk.approvals > 1:
        review.held, review.votes = None, (review.votes or {}) | dict.fromkeys(choice.by, choice.option_key)
        tx.save(record, "reopened", rule=ruling.words)
    else:
        take_back(tx, record, None, ruling.words)


def _take_effect(tx: Transaction, record: Record, decision: Decision, as_edited: bool) -> None:
    if decision.outcome == Outcome.REJECTED:
        record.review.edit = replace(record.review.edit, invalidated_steps=())
    resolve(tx, record, decision, as_edited=as_edited)
    sittings.begin(tx, record, decision.by)
    if decision.allows:
        _add_allowances(tx, record, decision.by[0], **decision.allows)
    if precedents.sets_precedent(decision):
        precedents.remember_rejection(tx.db, record)
        for twin in tx.load(*(each.seq for each in precedents.waiting_twins(tx.db, record))):
            resolve(tx, twin, precedents.rejection_like(record.id, decision.reason_class, decision.note))


_REPORTED_BY_REASON = (*DISTRUSTED_SILENCE, Reason.OVER_QUOTA)


def _add_allowances(
    tx: Transaction, record: Record, by: str, rules: list[Offer], seconds: float | None
) -> None:
    """Add a reviewer's rules, and settle the waiting calls that they now cover."""
    asked, (of_task, of_agent) = record.question, scopes_of(record)
    for rule in rules:
        number = precedents.add_standing_answer(
            tx.db,
            route=record.risk.route,
            question_key=of_agent if seconds else of_task,
            option_key=record.option_key,
            example_seq=record.seq,
            accepted_by=by,
            accepted_at=tx.now,
            expires_at=tx.now + (timedelta(seconds=seconds) if seconds else TASK_ALLOWANCE),
            terms={"rule": rule, "agent": asked.raised_by, "task": None if seconds else asked.task_id},
        )
        tx.log("rule_accepted", by, record, detail={"rule": number})
    tx.allowances.forget()
    being_rejected = precedents.being_rejected(tx.db)
    waiting = records.waiting_calls_of(tx.db, asked, whole_agent=bool(seconds))
    # A click is waiting for this. What it doesn't reach keeps its card.
    for other in first_by_bytes(waiting, lambda each: each.size, 4 * 2**20):
        is_in_question = (
            other.review.undone or other.review.is_follow_up or other.action_key in being_rejected
        )
        if is_in_question or other.review.expires_at <= tx.now or pause_on(other, tx.pauses, tx.config):
            continue
        if (decision := allowed_by_rules(other, tx.config, of_rules(tx, other))) and decision.by:
            resolve(tx, other, decision)


def resolve(tx: Transaction, record: Record, decision: Decision, *, as_edited: bool = False) -> None:
    review, owner = record.review, record.question.spenders
    tx.accounts.load([owner])
    if decision.source == Source.HUMAN:
        review.shown_at = review.shown_at or tx.now
    if decision.outcome == Outcome.WITHDRAWN and review.charged and review.shown_at is None:
        review.charged = False
        tx.accounts.spend(*owner, -1)
    review.budget_remaining = tx.accounts.remaining(*owner)
    record.revision += record.stored is not None
    record.resolve(decision, tx.now, as_edited=as_edited, config_version=tx.config_version)
    review.awaits_worker = (
        review.escalated and decision.source != Source.AGENT and _expects_worker(tx, record)
    )
    note_uses(tx.db_without_saves, record, decision.used_rules)
    tx.save(record, "resolved", **_for_the_log(record, decision))
    if record.question.about_seq is not None:
        ledgers.apply_answer(tx, record)


def _expects_worker(tx: Transaction, record: Record) -> bool:
    """Whether a worker should take the decision.

    It should if one has been seen, or the packet names a pipeline and nothing else takes its decisions.
    """
    key, pipeline = record.question.key, record.packet.pipeline
    if record.question.about_seq is not None:
        return False
    if (key or "", pipeline or "") in tx.known_workers:
        return True
    if not pipeline or key is None:
        return bool(pipeline) and workers.OTHER_READERS not in tx.known_workers
    return not any(each.webhook_url for each in keys.active(tx.db_without_saves, [key]).values())


def _for_the_log(record: Record, decision: Decision) -> dict[str, Any]:
    by_agent = decision.source == Source.AGENT
    topic = None if by_agent or decision.source == Source.HUMAN else decision.source
    if decision.source == Source.TIMEOUT:
        topic = (Topic.NEVER_SHOWN if record.review.shown_at is None else Topic.TIMEOUT).value
    if decision.source == Source.RULE:
        allowed = Topic.ALLOWED_BY_REVIEWER if decision.by else Topic.ALLOWED
        topic = (Topic.DENIED if decision.reason is Reason.DENIED else allowed).value
    if topic and decision.reason in _REPORTED_BY_REASON:
        topic = Topic(decision.reason).value
    detail = {
        name: getattr(record.decision, name)
        for name in ("outcome", "option_key", "source", "approved", "config_version")
    }
    detail |= {name: value for name in ("bulk", "reason_class") if (value := getattr(decision, name))}
    actor = audit.OPERATOR if decision.reason is Reason.WITHDRAWN_BY_OPERATOR else record.question.raised_by
    return {
        "actor": ",".join(decision.by)
        if decision.source == Source.HUMAN
        else actor
        if by_agent
        else audit.SERVICE,
        # A reviewer's rule can quote a command, which the chain would keep for ever.
        "rule": Reason.ALLOWED.worded(", ".join(decision.used_rules))
        if decision.source == Source.RULE and decision.by
        else decision.words,
        "detail": detail,
        "topic": topic,
        "follow_up": decision.outcome == Outcome.ABORT_BRANCH,
    }


def mark_shown(tx: Transaction, drawn: Sequence[Record]) -> None:
    """Record that reviewers could see these packets, which starts the timeouts that wait for that."""
    for record in tx.load(*(each.seq for each in drawn if each.pending and each.review.shown_at is None)):
        review = record.review
        if record.pending and review.shown_at is None and review.expires_at > tx.now:
            review.expires_at, review.shown_at = record.deadline_if_shown(tx.now), tx.now
            record.revision += review.starts_when_shown
            tx.save(record, "shown")
