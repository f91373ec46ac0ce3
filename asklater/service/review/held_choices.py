"""A person's choice: held while it can be taken back, and then put into effect."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from asklater.domain.record import Edit, Held, Record
from asklater.domain.rules import Decision
from asklater.domain.ruling import Wait
from asklater.domain.status import Outcome, Source
from asklater.service.review.histories import judge_choice
from asklater.service.review.resolution import mark_shown, resolve
from asklater.service.transaction import Transaction
from asklater.storage import audit, doubts, precedents


def choose(
    tx: Transaction, record: Record, decision: Decision, window: timedelta, as_edited: bool = False
) -> None:
    if not window:
        _take_effect(tx, record, decision, as_edited)
        return
    mark_shown(tx, [record])
    record.review.held = Held(decision, as_edited, tx.now, tx.now + window)
    # Earlier doubts were about silence. One that comes from here on may stand for an Undo.
    doubts.forget(tx.db_without_saves, record.id)
    detail = {"outcome": decision.outcome, "option_key": decision.option_key}
    tx.save(record, "chosen", ",".join(decision.by), detail=detail)


def take_back(tx: Transaction, record: Record, person: str | None, why: str | None = None) -> None:
    """With no person, the service takes back everyone's."""
    review = record.review
    theirs = {person} if person else record.choosers
    review.votes = {voter: key for voter, key in (review.votes or {}).items() if voter not in theirs} or None
    if review.edit.by in theirs:
        # The edit was part of their choice, and whoever agreed with it agreed to something else.
        review.edit, review.votes = Edit(number=review.edit.number + 1), None
    review.held, review.undone = None, True
    tx.save(record, "undone", person or audit.SERVICE, rule=why)


def close_windows(tx: Transaction, chosen: Sequence[Record]) -> None:
    """An outage is never consent, so a window that one cut into opens again after it."""
    if not chosen:
        return
    tx.context.clicks.note(tx.db)
    doubted = doubts.about(tx.db, [record.id for record in chosen])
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
        if goes_ahead and record.id in doubted:
            take_back(tx, record, None, "an Undo may have been lost")
        elif until > held.until:
            record.review.held = replace(held, until=until)
            tx.save(record)
        else:
            _make_final(tx, record, held)


def count_again(tx: Transaction, pending: Sequence[Record]) -> None:
    """A vote counts only while its voter may decide, so a change of reviewers can complete a choice."""
    for record in pending:
        votes, action = record.review.votes or {}, record.packet.action
        for key in dict.fromkeys(votes.values()):
            if record.waiting and record.review.expires_at > tx.now:
                voters = tuple(voter for voter, chosen in votes.items() if chosen == key)
                choice = Decision(Outcome.OPTION, Source.HUMAN, "chosen, and counted again", key, voters)
                if isinstance(ruling := judge_choice(tx, record, choice), Decision):
                    as_edited = action is not None and key == action.option_key
                    choose(tx, record, ruling, tx.config.review.undo_window, as_edited)


def _make_final(tx: Transaction, record: Record, held: Held) -> None:
    """Under the config that is in force by now."""
    record.tighten(tx.config)
    choice, review = held.decision, record.review
    ruling = judge_choice(tx, record, choice)
    if isinstance(ruling, Decision):
        _take_effect(tx, record, ruling, held.as_edited)
    elif isinstance(ruling, Wait) and choice.option_key is not None and record.risk.approvals > 1:
        review.held, review.votes = None, (review.votes or {}) | dict.fromkeys(choice.by, choice.option_key)
        tx.save(record, "reopened", rule=ruling.rule)
    else:
        take_back(tx, record, None, ruling.rule)


def _take_effect(tx: Transaction, record: Record, decision: Decision, as_edited: bool) -> None:
    if decision.outcome == Outcome.REJECTED:
        record.review.edit = replace(record.review.edit, invalidated_steps=())
    resolve(tx, record, decision, as_edited=as_edited)
    if precedents.sets_precedent(decision):
        precedents.remember_rejection(tx.db, record)
        for twin in tx.load(*(each.seq for each in precedents.waiting_twins(tx.db, record))):
            resolve(tx, twin, precedents.rejection_like(record.id, decision.reason_class, decision.note))
