"""Grades, suggestions and standing answers. None of them changes a finished decision."""

from datetime import datetime

import sqlalchemy as sa

from asklater.domain.answers import Person, Ref, Result, Verdict
from asklater.domain.config import Config
from asklater.domain.decision import question_key
from asklater.domain.history import (
    ACTIVE,
    REVOKED,
    SUSPENDED,
    WRONG,
    Evidence,
    ListedRule,
    StandingAnswer,
    can_be_graded,
)
from asklater.domain.limits import Conflict
from asklater.domain.record import Record
from asklater.domain.text import width
from asklater.domain.times import parse_duration
from asklater.domain.view import view_of
from asklater.insights.rule_suggestions import rule_findings
from asklater.insights.suggestions import WINDOW, Advice, Finding, findings
from asklater.insights.wording import LONGEST_CALL, Suggestion, call_of, rule_in_words, suggestion
from asklater.service.batching import first_by_bytes
from asklater.service.review.decisions import check
from asklater.service.reviewers import scope_of
from asklater.service.transaction import Context, Transaction
from asklater.storage import facts, history, messages, records
from asklater.storage.allowances import rules_that_allowed, uses_by_rule
from asklater.storage.precedents import (
    add_standing_answer,
    all_standing_answers,
    set_state,
    standing_answer_endings,
)

_DISMISSED = "dismissed_suggestions"
_MOST_CALLS = 1000
_MOST_BYTES = 16 * 2**20
_OPERATOR = "operator"
_NOTHING_TO_GRADE = Conflict(None, "Only a decision on an agent's question can be graded.")
_NOT_AN_AGENTS = Conflict(None, "asklater asked this itself, so it counts in no agent's figures.")


def grade(context: Context, ref: Ref, person: Person, verdict: str) -> Result:
    """Grade a decision; the latest grade counts. Wrong suspends standing answers that answer the same."""
    with context.transaction() as tx:
        result = check(tx, ref, person)
        if (record := result.record) is None:
            return result
        if record.decision is None or not can_be_graded(record):
            return Result(Verdict.CONFLICT, record, (_NOTHING_TO_GRADE,))
        is_news, record.grade = record.grade != verdict, verdict
        tx.save(record, "graded" if is_news else None, person.id, detail={"grade": verdict})
        messages.refresh(tx.db, history.spot_checking(tx.db, record.seq, record.decision.at), tx.now)
        for each in all_standing_answers(tx.db) if verdict == WRONG else []:
            if each.state == ACTIVE and _answers_like(tx.db, each, record):
                _end(tx, each, SUSPENDED, person.id, graded_id=record.id)
        return Result(Verdict.GRADED, record)


def suspended_for(context: Context, record: Record, person: Person) -> list[ListedRule]:
    """The rules that would give this packet's answer, if someone restored them."""
    rules = standing_answers(context, person)
    with context.database.read() as db:
        return [each for each in rules if each.restorable and _answers_like(db, each.answer, record)]


def _answers_like(db: sa.Connection, rule: StandingAnswer, record: Record) -> bool:
    if rule.terms:
        return rule.example_seq == record.seq or str(rule.seq) in rules_that_allowed(db, record)
    given = (
        record.risk.route,
        record.question.question_key or question_key(record.packet),
        record.option_key,
    )
    made_it = record.decision is not None and record.decision.standing_answer == rule.seq
    return made_it or (rule.route, rule.question_key, rule.option_key) == given


def flag_other_tab(context: Context, ref: Ref, person: Person) -> Result:
    """Record that the card wasn't enough to decide, which can be said before or after the decision."""
    with context.transaction() as tx:
        result = check(tx, ref, person)
        if (record := result.record) is None:
            return result
        if record.question.about_seq is not None:
            return Result(Verdict.CONFLICT, record, (_NOT_AN_AGENTS,))
        if not record.review.other_tab:
            record.review.other_tab = True
            tx.save(record, "needed_another_tab", person.id)
        return Result(Verdict.FLAGGED, record)


def suggestions(context: Context, person: Person | None = None) -> list[Suggestion]:
    """Return the suggestions. A person gets only those whose evidence is all from routes they review."""
    config, now = context.config, context.clock()
    with context.database.read() as db:
        answers = history.evidence(db, now - WINDOW)
        found = [
            *_rule_findings(db, answers, config),
            *findings(answers, all_standing_answers(db), config, now),
        ]
        dismissed = _dismissed(db, now)
        routes = scope_of(db, config, person).routes if person else config.all_routes
        examples = records.by_seq(db, [each.example.seq for each in found])
    found = [
        each
        for each in found
        if each.key not in dismissed and _would_take_effect(each, examples[each.example.seq], config)
    ]
    categories = [each.example.category or "" for each in found if each.advice == Advice.NEVER_ESCALATE]
    theirs = [each for each in found if all(config.route(name).name in routes for name in each.routes)]
    return [
        suggestion(each, view_of(examples[each.example.seq], config), config, categories) for each in theirs
    ]


def proposed_rules(context: Context) -> dict[str, list[str]]:
    """Return a line for each rule that is suggested, by the route whose digest mentions it."""
    config, now, lines = context.config, context.clock(), dict[str, list[str]]()
    with context.database.read() as db:
        found = _rule_findings(db, history.evidence(db, now - WINDOW, of_calls=True), config)
        dismissed = _dismissed(db, now)
    for each in found:
        if each.key not in dismissed and len(each.routes) == 1:
            lines.setdefault(each.example.route, []).append(" ".join(rule_in_words(each)))
    return lines


def _rule_findings(db: sa.Connection, answers: list[Evidence], config: Config) -> list[Finding]:
    of_calls = [each for each in answers if each.tool][-_MOST_CALLS:]
    sizes = records.sizes(db, [each.seq for each in of_calls])
    of_calls = first_by_bytes(reversed(of_calls), lambda each: sizes[each.seq], _MOST_BYTES)[::-1]
    found = records.by_seq(db, [each.seq for each in of_calls])
    proposed = rule_findings([(each, found[each.seq]) for each in of_calls], config)
    return sorted(proposed, key=lambda each: -each.support.agreeing)


def dismiss(context: Context, key: str, person: Person) -> bool:
    """Dismiss a suggestion for everyone, until all of today's evidence is too old to count."""
    if not (offer := next((each for each in suggestions(context, person) if each.finding.key == key), None)):
        with context.database.read() as db:
            return key in _dismissed(db, context.clock())
    with context.transaction() as tx:
        facts.put(tx.db, _DISMISSED, _dismissed(tx.db, tx.now) | {key: (tx.now + WINDOW).timestamp()})
        [example] = tx.load(offer.example.seq)
        tx.log("suggestion_dismissed", person.id, example, detail={"kind": offer.finding.advice})
    return True


def _dismissed(db: sa.Connection, now: datetime) -> dict[str, float]:
    """Return until when each finding is dismissed, by its key."""
    return {key: until for key, until in (facts.get(db, _DISMISSED) or {}).items() if until > now.timestamp()}


def _would_take_effect(finding: Finding, example: Record, config: Config) -> bool:
    """Whether a suggestion would work under today's config, as its evidence came under earlier ones."""
    if finding.advice in (Advice.FIX_SPEC, Advice.RULE):
        return True
    is_standing = finding.advice == Advice.STANDING_ANSWER
    if example.unreadable or (is_standing and width(call_of(view_of(example, config))) > LONGEST_CALL):
        return False
    risk = example.assessed(config)
    is_settled = not risk.categories.isdisjoint(config.escalation_policy.never_escalate)
    has_moved = is_standing and risk.route != example.risk.route
    return not (risk.irreversible or risk.must_escalate or is_settled or has_moved)


def accept_standing_answer(context: Context, example: Ref, person: Person) -> bool:
    """Accept a standing answer, if the evidence still supports the answer that the person saw."""
    offered = [each.finding for each in suggestions(context, person)]
    with context.transaction() as tx:
        db, now, config = tx.db, tx.now, tx.config
        if (record := check(tx, example, person).record) is None:
            return False
        rule = (record.risk.route, record.question.question_key, record.option_key)
        supported = [each.example for each in offered if each.advice == Advice.STANDING_ANSWER]
        active = [each for each in all_standing_answers(db) if each.state_at(now) == ACTIVE]
        if rule in [(each.route, each.question_key, each.option_key) for each in active]:
            return True
        if rule not in [(each.route, each.question_key, each.option_key) for each in supported]:
            return False
        if rule[:2] in [(each.route, each.question_key) for each in active]:
            return False
        number = add_standing_answer(
            db,
            route=record.risk.route,
            question_key=record.question.question_key,
            option_key=record.option_key,
            example_seq=record.seq,
            accepted_by=person.id,
            accepted_at=now,
            expires_at=now + parse_duration(config.learning.standing_answer_lifetime),
        )
        tx.log("rule_accepted", person.id, record, detail={"rule": number})
        return True


def standing_answers(context: Context, person: Person | None = None) -> list[ListedRule]:
    """Return the standing answers, active ones first, and then the newest."""
    with context.database.read() as db:
        return _rules(db, context, person)


def revoke(context: Context, number: int, person: Person | None) -> bool:
    """Revoke an active standing answer. Without a person, it is the operator at the command line."""
    with context.transaction() as tx:
        for answer in _in_scope(tx.db, tx.config, person):
            if (answer.seq, answer.state) == (number, ACTIVE):
                _end(tx, answer, REVOKED, person.id if person else _OPERATOR)
                return True
            if person and (answer.seq, answer.state) == (number, REVOKED):
                return True  # a second tap
    return False


def restore(context: Context, number: int, person: Person | None) -> bool:
    """Let a suspended standing answer apply again, for the rest of its lifetime."""
    rule = next((each for each in standing_answers(context, person) if each.answer.seq == number), None)
    if rule is None or not rule.restorable:
        return bool(person and rule and rule.answer.state_at(context.clock()) == ACTIVE)  # a second tap
    with context.transaction() as tx:
        if [each for each in all_standing_answers(tx.db) if each.subject == rule.answer.subject][
            -1
        ] != rule.answer:
            return False
        set_state(tx.db, rule.answer, ACTIVE, None)
        [example] = tx.load(rule.answer.example_seq)
        tx.log("rule_restored", person.id if person else _OPERATOR, example, detail={"rule": number})
    return True


def _in_scope(db: sa.Connection, config: Config, person: Person | None) -> list[StandingAnswer]:
    routes = scope_of(db, config, person).routes if person else config.all_routes
    return [each for each in all_standing_answers(db) if config.route(each.route).name in routes]


def _rules(db: sa.Connection, context: Context, person: Person | None) -> list[ListedRule]:
    config, now, found = context.config, context.clock(), _in_scope(db, context.config, person)
    newest = {each.subject: each.seq for each in found}
    examples, endings = (
        records.by_seq(db, [each.example_seq for each in found]),
        standing_answer_endings(db, found),
    )

    def restorable(rule: StandingAnswer) -> bool:
        # Once its example is pruned, nobody could see what it answers.
        is_legible = not examples[rule.example_seq].question.pruned
        return (
            rule.state == SUSPENDED
            and rule.expires_at > now
            and newest[rule.subject] == rule.seq
            and is_legible
        )

    uses = uses_by_rule(db)
    found.sort(key=lambda each: (each.state_at(now) != ACTIVE, -each.seq))
    return [
        ListedRule(
            each,
            view_of(examples[each.example_seq], config),
            endings.get(each.seq),
            restorable(each),
            uses.get(str(each.seq), 0),
        )
        for each in found
    ]


def _end(tx: Transaction, answer: StandingAnswer, state: str, actor: str, **detail: str) -> None:
    set_state(tx.db, answer, state, tx.now)
    tx.log(f"rule_{state}", actor, packet_seq=answer.example_seq, detail={"rule": answer.seq, **detail})
