"""What a reviewer can do with a packet besides answering it."""

from asklater.domain.answers import Person, Ref, Result, Verdict
from asklater.domain.limits import Conflict
from asklater.domain.posts import Kind
from asklater.service.context import Context
from asklater.service.review.decisions import check
from asklater.service.review.reviewers import may_decide
from asklater.storage import audit, messages, records


def hand_over(context: Context, ref: Ref, person: Person, to: Person, note: str) -> Result:
    """It tells the other reviewer, and takes nobody's right to decide away."""
    now, config = context.clock(), context.config
    with context.database.write() as db:
        result = check(db, config, ref, person, now)
        if result.verdict is not Verdict.ALLOWED or not (record := result.record):
            return result
        if to.id == person.id or not may_decide(db, config, record, to):
            why = "Choose someone else who reviews this question's route."
            return Result(Verdict.CONFLICT, record, (Conflict(None, why),))
        record.assignee = to.id
        records.save_pending(db, [record], "assignee")
        audit.append(db, [audit.about(record, now, "handed_over", person.id, detail={"to": to.id})])
        messages.refresh_copies(db, [record.seq], now)
        content = {"to": to.id, "by": person.id, "note": note}
        route = config.route(record.route)
        messages.create(db, Kind.HANDOVER, route, now, [record.seq], content=content, channel=to.id)
        return Result(Verdict.HANDED_OVER, record)


def flag_other_tab(context: Context, ref: Ref, person: Person) -> Result:
    """The card wasn't enough to decide. That can be said before or after the decision."""
    now = context.clock()
    with context.database.write() as db:
        result = check(db, context.config, ref, person, now)
        if (record := result.record) is None:
            return result
        if not record.other_tab:
            record.other_tab = True
            records.save(db, record, "other_tab")
            audit.append(db, [audit.about(record, now, "needed_another_tab", person.id)])
        return Result(Verdict.FLAGGED, record)
