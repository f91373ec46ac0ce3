"""Putting a decision off: handing the packet to a colleague, or moving its deadline."""

from datetime import datetime, timedelta

from asklater.domain.absence import spelled
from asklater.domain.answers import MOST_EXTENSIONS, Person, Ref, Result, Verdict, takes_more_time
from asklater.domain.judge import barred_owner
from asklater.domain.limits import Conflict
from asklater.domain.posts import Kind
from asklater.domain.record import Referral
from asklater.domain.times import iso
from asklater.service.review import homes
from asklater.service.review.decisions import check_click
from asklater.service.review.resolution import mark_shown
from asklater.service.reviewers import absent_at, may_decide
from asklater.service.transaction import Context
from asklater.storage import messages


def hand_over(context: Context, ref: Ref, person: Person, to: Person, note: str, made_at: datetime) -> Result:
    """Hand a packet to another reviewer, who is told. It takes nobody's right to decide away."""
    with context.transaction(context.clock()) as tx:
        result = check_click(tx, ref, person, made_at)
        if result.verdict is not Verdict.ALLOWED or not (record := result.record):
            return result
        if to.id == person.id or not may_decide(tx, record, to):
            why = "Choose someone else who reviews this question's route."
            return Result(Verdict.CONFLICT, record, (Conflict(None, why),))
        if to.id in record.choosers or to.id == barred_owner(record, tx.config, record.risk.route):
            why = (
                "They have already chosen"
                if to.id in record.choosers
                else "They own this agent, and can't approve"
            )
            return Result(Verdict.CONFLICT, record, (Conflict(None, f"{why}. Choose someone else."),))
        if (record.review.assignee, record.review.referral) == (to.id, Referral(person.id, note)):
            return Result(Verdict.HANDED_OVER, record)
        if until := absent_at(tx.db, tx.now).get(to.id):
            why = f"They are away until {spelled(until)}, and wouldn't be told. Choose someone else."
            return Result(Verdict.CONFLICT, record, (Conflict(None, why),))
        record.review.assignee, record.review.referral = to.id, Referral(person.id, note)
        tx.save(record, "handed_over", person.id, detail={"to": to.id})
        homes.outdate(tx.db, to.id)
        content, route = {"to": to.id, "by": person.id, "note": note}, tx.config.route(record.risk.route)
        messages.create(tx.db, Kind.HANDOVER, route, tx.now, [record.seq], content=content, channel=to.id)
        return Result(Verdict.HANDED_OVER, record)


_MOVED = "The deadline has moved."
_AFTER_THE_DIGEST = timedelta(hours=1)
_FIXED = Conflict(None, f"A deadline moves {MOST_EXTENSIONS} times at most, and only if its agent allows it.")


def extend(
    context: Context, ref: Ref, person: Person, made_at: datetime | None = None, seen: int | None = None
) -> Result:
    """Move a packet's deadline. `seen` is how often it had moved when the button was drawn."""
    with context.transaction(context.clock()) as tx:
        result = check_click(tx, ref, person, made_at)
        if result.verdict is not Verdict.ALLOWED or not (record := result.record):
            return result
        if seen is not None and seen < record.review.extensions:
            return Result(Verdict.CHANGED, record, words=_MOVED)
        if not takes_more_time(record):
            return Result(Verdict.CONFLICT, record, (_FIXED,))
        mark_shown(tx, [record])
        review, schedule = record.review, tx.config.route(record.risk.route).digest.schedule
        # The first digest that gains time, so that each click does something.
        digest_at = schedule.next_after(max(tx.now, review.expires_at - _AFTER_THE_DIGEST))
        review.expires_at, review.extensions = digest_at + _AFTER_THE_DIGEST, review.extensions + 1
        # The deadline is now a date, which no later showing may move.
        review.starts_when_shown, record.revision = False, record.revision + 1
        tx.save(record, "extended", person.id, detail={"expires_at": iso(review.expires_at)})
        return Result(Verdict.CHANGED, record, words=_MOVED)
