"""Handing a packet to another reviewer."""

from datetime import datetime

from asklater.domain.absence import spelled
from asklater.domain.answers import Person, Ref, Result, Verdict
from asklater.domain.limits import Conflict
from asklater.domain.posts import Kind
from asklater.domain.record import Referral
from asklater.service.context import Context
from asklater.service.review import homes
from asklater.service.review.decisions import check_click
from asklater.service.review.reviewers import may_decide
from asklater.storage import absences, messages


def hand_over(context: Context, ref: Ref, person: Person, to: Person, note: str, made_at: datetime) -> Result:
    """It tells the other reviewer, and takes nobody's right to decide away."""
    with context.transaction(context.clock()) as tx:
        result = check_click(tx, ref, person, made_at)
        if result.verdict is not Verdict.ALLOWED or not (record := result.record):
            return result
        if to.id == person.id or not may_decide(tx, record, to):
            why = "Choose someone else who reviews this question's route."
            return Result(Verdict.CONFLICT, record, (Conflict(None, why),))
        if until := absences.at(tx.db, tx.now).get(to.id):
            why = f"They are away until {spelled(until)}, and wouldn't be told. Choose someone else."
            return Result(Verdict.CONFLICT, record, (Conflict(None, why),))
        record.review.assignee, record.review.referral = to.id, Referral(person.id, note)
        tx.save(record, "handed_over", person.id, detail={"to": to.id})
        homes.outdate(tx.db, to.id)
        content, route = {"to": to.id, "by": person.id, "note": note}, tx.config.route(record.risk.route)
        messages.create(tx.db, Kind.HANDOVER, route, tx.now, [record.seq], content=content, channel=to.id)
        return Result(Verdict.HANDED_OVER, record)
