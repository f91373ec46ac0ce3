"""A reviewer's answer. Who may give it, and whether it still counts, is decided here alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from asklater.domain import answers
from asklater.domain.answers import Allow, Answer, Choose, Person, Ref, Reject, Result, Verdict, WriteIn
from asklater.domain.decision import COMMAND_LINE, Decision
from asklater.domain.judge import Refuse, Ruling, offers_on
from asklater.domain.limits import Conflict
from asklater.domain.reasons import Reason
from asklater.domain.record import Edit, Record
from asklater.domain.status import Outcome, Source
from asklater.domain.text import canonical, content_key
from asklater.service.review.deadlines import expire_overdue
from asklater.service.review.histories import judge_choice
from asklater.service.review.resolution import choose, mark_shown, take_back
from asklater.service.reviewers import may_decide
from asklater.service.transaction import Context, Transaction
from asklater.storage import audit, lost_answers, messages

SLACK = "slack"
NO_COMMAND_LINE = "The config has `review: {command_line: false}`, so this can be answered only in Slack."

_NEEDS_OPTIONS = Conflict(None, "Several people must agree on this, so choose an option or reject it.")
_TOO_LONG = Conflict(None, f"Write at most {answers.LONGEST_NOTE:,} characters.")
_OTHER_OFFERS = Conflict(
    None, "The call or the config has changed, so these rules can't be added. Look again."
)
_OTHER_ROUTE = Conflict(
    None, "With these values it is for another route's reviewers. Reject it, and say what to ask."
)
_BLANK = Conflict(None, "The answer is blank.")


def look(context: Context, target: Ref | str, person: Person) -> Result:
    """A packet by its button or its id, and whether this person could decide it now."""
    with context.reading() as tx:
        return check(tx, target, person)


def check(tx: Transaction, target: Ref | str, person: Person) -> Result:
    if isinstance(target, Ref):
        record = next((each for each in tx.load(target.seq) if target.names(each)), None)
    else:
        record = tx.find(target)
    if record is None:
        return Result(Verdict.UNKNOWN)
    if record.pending:
        record.tighten(tx.config)
    route = record.risk.route
    if route not in tx.config.all_routes:
        # A route that was renamed keeps its history from other routes' reviewers.
        route = record.assessed(tx.config).route
    if not may_decide(tx, record, person, route):
        return Result(Verdict.NOT_A_REVIEWER)
    if decision := record.decision:
        return Result(
            Verdict.TOO_LATE if decision.source == Source.TIMEOUT else Verdict.ALREADY_DECIDED, record
        )
    if record.review.held:
        return Result(Verdict.ALREADY_CHOSEN, record)
    return Result(Verdict.TOO_LATE if record.review.expires_at <= tx.now else Verdict.ALLOWED, record)


def check_click(tx: Transaction, target: Ref | str, person: Person, made_at: datetime | None) -> Result:
    """Check a click. If it was made in time and came too late, mark that an answer may have been lost."""
    result = check(tx, target, person)
    record, earliest = result.record, min(tx.now, made_at or tx.now)
    if result.verdict is Verdict.TOO_LATE and record and earliest < record.review.expires_at:
        lost_answers.add(tx.db, [record.id], Reason.LOST_CLICK)
    return result


def decide(
    context: Context,
    target: Ref | str,
    person: Person,
    answer: Answer,
    via: str = SLACK,
    made_at: datetime | None = None,
) -> Result:
    """Record a person's answer to a packet.

    `made_at` is the earliest that they may have clicked, since a frozen replica gets a click late.
    """
    return decide_all(context, [target], person, answer, via, made_at)[0]


def decide_all(
    context: Context,
    targets: Sequence[Ref | str],
    person: Person,
    answer: Answer,
    via: str = SLACK,
    made_at: datetime | None = None,
) -> list[Result]:
    """Give several packets the same answer, in one commit. Each gets its own decision or refusal."""
    arrived_at = context.clock()

    def take(tx: Transaction, target: Ref | str) -> Result:
        # Waiting for the write lock doesn't make a click late.
        tx.now = arrived_at
        result = check_click(tx, target, person, made_at)
        if (record := result.record) is None:
            return result
        if via == COMMAND_LINE and not tx.config.review.command_line:
            return Result(Verdict.CONFLICT, record, (Conflict(None, NO_COMMAND_LINE),))
        answering = _Answering(
            tx, record, person, via, not isinstance(target, Ref) or target == Ref.of(record)
        )
        if result.verdict is Verdict.ALLOWED:
            return answering.take(answer)
        # While Slack is out, a held choice would wait for it. Its maker can settle it from elsewhere.
        if result.verdict is Verdict.ALREADY_CHOSEN and via != SLACK and person.id in record.choosers:
            return answering.replace_held_choice(answer)
        expire_overdue(tx, [record] if record.pending else [])
        is_a_second_tap = via == SLACK and answers.repeats(record, person, answer)
        return Result(Verdict.RECORDED, record) if is_a_second_tap else result

    first = targets[0].seq if isinstance(targets[0], Ref) else 0
    return context.together(lambda tx: [take(tx, target) for target in targets], first)


def accept_routine(context: Context, shown: Sequence[Ref], person: Person) -> list[Result]:
    """Take the recommendation on each shown packet that is still routine and this person's to decide."""
    results = []
    with context.transaction(context.clock()) as tx:
        for ref in shown:
            result = check(tx, ref, person)
            if result.verdict is Verdict.ALLOWED and (record := result.record) and answers.is_routine(record):
                key, by = record.question.recommended_key, (person.id,)
                decision = Decision(Outcome.OPTION, Source.HUMAN, Reason.IN_BULK, key, by, bulk=True)
                if isinstance(ruling := judge_choice(tx, record, decision, person.id), Refuse):
                    result = Result(Verdict.CONFLICT, record, ruling.conflicts)
                else:
                    choose(tx, record, decision, tx.config.review.undo_window)
                    result = Result(Verdict.DECIDED, record)
            elif (
                (record := result.record)
                and (chosen := record.as_chosen.decision)
                and chosen.bulk
                and person.id in chosen.by
            ):
                result = Result(Verdict.RECORDED, record)
            results.append(result)
        messages.refresh_digests_now(tx.db, [ref.seq for ref in shown], tx.now)
    return results


def undo(context: Context, refs: Sequence[Ref], person: Person, made_at: datetime) -> list[Result]:
    """Take back this person's choices, where their agents haven't heard of them."""

    def undo_one(tx: Transaction, ref: Ref) -> Result:
        result = check(tx, ref, person)
        if (record := result.record) is None:
            return result
        if record.pending and made_at >= record.next_deadline:
            expire_overdue(tx, [record])
        if (
            record.review.undone
            and person.id not in record.choosers
            and audit.last_by(tx.db, record.seq, person.id) == "undone"
        ):
            return Result(Verdict.UNDONE, record, was_so=True)
        if not record.pending:
            return Result(Verdict.TOO_LATE_TO_UNDO, record)
        if person.id not in record.choosers:
            return Result(Verdict.NOT_YOURS if record.choosers else Verdict.NOTHING_TO_UNDO, record)
        take_back(tx, record, person.id)
        expire_overdue(tx, [record])
        return Result(Verdict.UNDONE, record)

    with context.transaction(context.clock()) as tx:
        results = [undo_one(tx, ref) for ref in refs]
        messages.refresh_digests_now(tx.db, [ref.seq for ref in refs], tx.now)
        return results


@dataclass(frozen=True)
class _Answering:
    tx: Transaction
    record: Record
    person: Person
    via: str
    saw_current_params: bool

    def take(self, answer: Answer) -> Result:
        record, options = self.record, self.record.packet.options
        match answer:
            case Choose(index) if record.unreadable:
                # The button may be one of the packet's own, whose meaning is lost.
                return self._resolve(Outcome.ABORT_BRANCH if index else Outcome.SAFE_OPTION, Reason.CHOSEN)
            case Choose(index) if 0 <= index < len(options):
                return self._choose(options[index].key)
            case Allow(shown, lifetime) if action := record.packet.action:
                if not (rules := offers_on(record, self.tx.config)) or content_key(rules) != shown:
                    return Result(Verdict.CONFLICT, record, (_OTHER_OFFERS,))
                seconds = lifetime and min(lifetime, answers.LONGEST_ALLOWANCE).total_seconds()
                return self._choose(action.option_key, {"rules": rules, "seconds": seconds})
            case Edit(dict(params), steps) if answers.takes_edit(record):
                return self._edit(params, steps)
            case Reject(_, text) | WriteIn(text) if len(text) > answers.LONGEST_NOTE:
                return Result(Verdict.CONFLICT, record, (_TOO_LONG,))
            case WriteIn(""):
                return Result(Verdict.CONFLICT, record, (_BLANK,))
            case Reject(reason_class, note) if reason_class in answers.REASON_CLASSES:
                return self._reject(reason_class, note)
            case WriteIn(text):
                return self._resolve(Outcome.WRITE_IN, Reason.WRITTEN, note=text)
        return Result(Verdict.UNKNOWN)

    def replace_held_choice(self, answer: Answer) -> Result:
        review = self.record.review
        held, votes = review.held, review.votes
        review.held, review.votes = (
            None,
            {who: key for who, key in (votes or {}).items() if who != self.person.id} or None,
        )
        if not (result := self.take(answer)).took_effect:
            review.held, review.votes = held, votes
        return result

    def _reject(self, reason_class: str, note: str) -> Result:
        # After a colleague's edit, what is rejected is the call that this person saw.
        as_edited = self.saw_current_params
        return self._resolve(
            Outcome.REJECTED, Reason.REJECTED, as_edited, reason_class=reason_class, note=note
        )

    def _edit(self, params: dict[str, Any], steps: tuple[str, ...]) -> Result:
        record, action, earlier = self.record, self.record.packet.action, self.record.review.edit
        assert action
        if not self.saw_current_params:
            return Result(Verdict.EDITED_SINCE, record)
        if (canonical(params), tuple(steps)) != (canonical(record.params), earlier.invalidated_steps):
            own = None if canonical(params) == canonical(action.params) else params
            record.review.edit = Edit(own, tuple(steps), self.person.id, earlier.number + 1)
            ruling = self._judge(self._decision(Outcome.OPTION, Reason.CHOSEN, option_key=action.option_key))
            if isinstance(ruling, Refuse):
                record.review.edit = earlier
                return Result(Verdict.CONFLICT, record, ruling.conflicts)
            if not may_decide(self.tx, record, self.person, record.risk_under(self.tx.config).route):
                record.review.edit = earlier
                return Result(Verdict.CONFLICT, record, (_OTHER_ROUTE,))
            record.tighten(self.tx.config)
            # Whoever approved before approved something else.
            record.review.votes = None
            diff = {name: {"from": old, "to": new} for name, (old, new) in record.changes.items()}
            self.tx.save(record, "edited", self.person.id, detail={"diff": diff, "invalidated_steps": steps})
        return self._choose(action.option_key)

    def _choose(self, key: str, allows: dict[str, Any] | None = None) -> Result:
        record, review, action = self.record, self.record.review, self.record.packet.action
        approves = action is not None and key == action.option_key
        if approves and not self.saw_current_params:
            return Result(Verdict.EDITED_SINCE, record)
        takes_votes = record.risk.approvals > 1 and key != record.packet.safe_option_key
        votes = ((review.votes if takes_votes else None) or {}) | {self.person.id: key}
        voters = tuple(voter for voter, chosen in votes.items() if chosen == key)
        ruling = self._judge(
            self._decision(Outcome.OPTION, Reason.CHOSEN, option_key=key, by=voters, allows=allows)
        )
        if isinstance(ruling, Refuse):
            return Result(Verdict.CONFLICT, record, ruling.conflicts)
        if is_a_new_vote := takes_votes and votes != review.votes:
            review.votes = votes
            self._note_the_way()
            self.tx.save(record, "voted", self.person.id, detail={"option_key": key})
        if isinstance(ruling, Decision):
            return self._settle(ruling, approves)
        mark_shown(self.tx, [record])
        return Result(Verdict.COUNTED if is_a_new_vote else Verdict.ALREADY_COUNTED, record)

    def _judge(self, choice: Decision) -> Ruling:
        return judge_choice(self.tx, self.record, choice, at_hand=self.person.id)

    def _decision(self, outcome: Outcome, how: Reason, **more: Any) -> Decision:
        return replace(Decision(outcome, Source.HUMAN, how, by=(self.person.id,), detail=self.via), **more)

    def _resolve(self, outcome: Outcome, how: Reason, as_edited: bool = False, **more: Any) -> Result:
        if isinstance(ruling := self._judge(self._decision(outcome, how, **more)), Decision):
            return self._settle(ruling, as_edited)
        return Result(
            Verdict.CONFLICT,
            self.record,
            ruling.conflicts if isinstance(ruling, Refuse) else (_NEEDS_OPTIONS,),
        )

    def _settle(self, decision: Decision, as_edited: bool) -> Result:
        self._note_the_way()
        window = self.tx.config.review.undo_window if self.via == SLACK else timedelta()
        choose(self.tx, self.record, decision, window, as_edited)
        return Result(Verdict.DECIDED, self.record)

    def _note_the_way(self) -> None:
        review, person = self.record.review, self.person.id
        others = [each for each in review.by_command or () if each != person]
        review.by_command = ([*others, person] if self.via == COMMAND_LINE else others) or None
