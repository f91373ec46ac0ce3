"""Reading what `judge` needs to know besides the packet, for many packets at once."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from asklater.domain.answers import Person
from asklater.domain.decision import Decision
from asklater.domain.history import ACTIVE
from asklater.domain.judge import History, Ruling, judge
from asklater.domain.pauses import pause_on
from asklater.domain.reasons import Reason
from asklater.domain.record import Record
from asklater.domain.risk import assess
from asklater.domain.status import Source
from asklater.service.notify.backups import unattended_at_their_deadlines
from asklater.service.reviewers import may_decide
from asklater.service.transaction import Transaction
from asklater.storage import digests, keys, lost_answers
from asklater.storage.allowances import uses_in_task
from asklater.storage.database import rows_with
from asklater.storage.precedents import all_standing_answers
from asklater.storage.tables import task_ends
from asklater.storage.uptimes import LONGEST_AFTERMATH


def judge_choice(tx: Transaction, record: Record, choice: Decision, at_hand: str | None = None) -> Ruling:
    """Judge whether a choice stands. The person `at_hand` was just checked, by more than a stored id."""
    removed = [each for each in choice.by if each != at_hand and not may_decide(tx, record, Person(each))]
    return judge(record, tx.config, History(removed=removed, at_hand=at_hand), tx.now, choice)


def of_rules(tx: Transaction, record: Record) -> History:
    """Return the part of a packet's history that rules depend on."""
    return History(
        allowances=tx.allowances.of(record), uses=partial(uses_in_task, tx.db_without_saves, record)
    )


def judge_decided(tx: Transaction, record: Record, as_edited: Mapping[str, Any] | None = None) -> Ruling:
    """Judge whether a decided packet may be acted on now.

    `as_edited` are its fields that its agent works out afresh from a reviewer's parameters.
    """
    assert record.decision
    history = History(pause=pause_on(record, tx.pauses, tx.config))
    inquiry = tx.find(question_id) if (question_id := record.ledger.question_id) else None
    history.approval = inquiry.decision if inquiry else None
    ended = rows_with(tx.db, task_ends.c.task_id, [record.question.spenders[0]]).first()
    history.is_cancelled = bool(
        ended and ended.cancelled_at and ended.cancelled_at >= record.question.raised_at
    )
    if record.decision.source != Source.HUMAN:
        history.distrust = _recorded_distrust(tx, [record]).get(record.id)
    if record.decision.source == Source.RULE:
        history.allowances = tx.allowances.of(record)
    if as_edited and record.changes:
        risk = assess(record.packet.model_copy(update=as_edited), tx.config, key=record.question.key)
        if risk.route != record.assessed(tx.config).route:
            history.edited_risk, by = risk, (history.approval or record.decision).by
            history.removed = [each for each in by if not may_decide(tx, record, Person(each), risk.route)]
    if number := record.decision.standing_answer:
        history.has_lost_its_standing_answer = any(
            each.seq == number and each.state != ACTIVE for each in all_standing_answers(tx.db)
        )
    return judge(record, tx.config, history, tx.now)


def of_waiting(tx: Transaction, waiting: Sequence[Record], *, are_being_shown: bool = False) -> list[History]:
    """Return each waiting packet's history as it will be at its deadline, if nothing more happens."""
    if not waiting:
        return []
    db, now = tx.db, tx.context.clock()
    first_raised = min(record.question.raised_at for record in waiting)
    recorded = _recorded_distrust(tx, waiting)
    deleted = (
        () if are_being_shown else lost_answers.with_every_card_deleted(db, [each.seq for each in waiting])
    )
    all_away = unattended_at_their_deadlines(db, tx.config, waiting, now)
    routes = {record.risk.route for record in waiting}
    opened = {route: digests.opened_between(db, route, first_raised, now) for route in routes}
    earliest = min(now, *(record.review.expires_at for record in waiting)) - LONGEST_AFTERMATH
    outages = tx.context.heartbeat.outages(db, earliest, now)

    def distrust(record: Record) -> Reason | None:
        raised_at, review = record.question.raised_at, record.review
        posts_due = [review.due_at, *opened[record.risk.route]]
        was_due = any(at and raised_at <= at <= min(review.expires_at, now) for at in posts_due)
        if review.undone:
            return Reason.UNDONE
        if record.id in recorded:
            return recorded[record.id]
        if (was_due and not (review.shown_at or are_being_shown)) or record.seq in all_away:
            return Reason.NEVER_SHOWN
        if any(outage.may_hide_an_answer(raised_at, review.expires_at) for outage in outages):
            return Reason.OUTAGE
        return Reason.DELETED if record.seq in deleted else None

    return [History(pause_on(record, tx.pauses, tx.config), distrust(record)) for record in waiting]


def _recorded_distrust(tx: Transaction, records: Sequence[Record]) -> dict[str, Reason]:
    """Return the recorded reasons to distrust silence, by packet id.

    A new key under the same name doesn't vouch for what the old one sent.
    """
    active = keys.active(tx.db, {each.question.key for each in records if each.question.key})
    revoked = {
        each.id: Reason.REVOKED
        for each in records
        if (name := each.question.key)
        and (name not in active or active[name].made_at > each.question.raised_at)
    }
    return revoked | lost_answers.about(tx.db, [each.id for each in records])
