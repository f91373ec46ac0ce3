"""Moving a deadline past the next digest."""

from datetime import datetime, timedelta

from asklater.domain.answers import MOST_EXTENSIONS, Person, Ref, Result, Verdict, takes_more_time
from asklater.domain.limits import Conflict
from asklater.domain.times import iso
from asklater.service.context import Context
from asklater.service.review.decisions import check_click
from asklater.service.review.resolution import mark_shown

_AFTER_THE_DIGEST = timedelta(hours=1)
_FIXED = Conflict(None, f"A deadline moves {MOST_EXTENSIONS} times at most, and only if its agent allows it.")


def extend(context: Context, ref: Ref, person: Person, made_at: datetime | None = None) -> Result:
    with context.transaction(context.clock()) as tx:
        result = check_click(tx, ref, person, made_at)
        if result.verdict is not Verdict.ALLOWED or not (record := result.record):
            return result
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
        return Result(Verdict.CHANGED, record, words="The deadline has moved.")
