"""Grades, suggestions and standing answers. None of them changes a finished decision."""

from typing import NamedTuple

import sqlalchemy as sa

from asklater.domain.answers import Person, Ref, Result, Verdict
from asklater.domain.config import Config
from asklater.domain.history import ACTIVE, REVOKED, SUSPENDED, WRONG, StandingAnswer
from asklater.domain.record import Record
from asklater.domain.risk import assess
from asklater.domain.rules import question_key
from asklater.domain.text import width
from asklater.domain.times import parse_duration
from asklater.insights.suggestions import WINDOW, Advice, findings
from asklater.insights.wording import LONGEST_CALL, Suggestion, suggestion
from asklater.service.context import Context
from asklater.service.review.decisions import check
from asklater.service.review.reviewers import scope_of
from asklater.service.transaction import Transaction
from asklater.storage import history, messages, records, standing


class WithExample(NamedTuple):
    answer: StandingAnswer
    example: Record


def grade(context: Context, ref: Ref, person: Person, verdict: str, digest_seq: int = 0) -> Result:
    """The latest grade counts. `digest_seq` is the message that asked for it, if one did."""
    with context.transaction() as tx:
        result = check(tx, ref, person)
        if (record := result.record) is None:
            return result
        if record.decision is None:
            return Result(Verdict.UNKNOWN)
        record.grade = verdict
        tx.save(record, "graded", person.id, detail={"grade": verdict})
        messages.refresh(tx.db, [digest_seq], tx.now)
        answer = (
            record.risk.route,
            record.question.question_key or question_key(record.packet),
            record.option_key,
        )
        for each in standing.every(tx.db) if verdict == WRONG else []:
            gives_it = (each.route, each.question_key, each.option_key) == answer
            if each.state == ACTIVE and (gives_it or each.seq == record.decision.standing_answer):
                _end(tx, each, SUSPENDED, person.id)
        return Result(Verdict.GRADED, record)


def flag_other_tab(context: Context, ref: Ref, person: Person) -> Result:
    """The card wasn't enough to decide. That can be said before or after the decision."""
    with context.transaction() as tx:
        result = check(tx, ref, person)
        if (record := result.record) is None:
            return result
        if not record.review.other_tab:
            record.review.other_tab = True
            tx.save(record, "needed_another_tab", person.id)
        return Result(Verdict.FLAGGED, record)


def suggestions(context: Context, person: Person | None = None) -> list[Suggestion]:
    """For a person, those whose evidence is all from routes that they review."""
    config, now = context.config, context.clock()
    with context.database.read() as db:
        found = findings(history.evidence(db, now - WINDOW), standing.every(db), config, now)
        if person:
            routes = scope_of(db, config, person).routes
            found = [each for each in found if all(config.route(r).name in routes for r in each.routes)]
        examples = records.by_seq(db, [each.example.seq for each in found])
    offered = [suggestion(each, examples[each.example.seq], config) for each in found]
    return [each for each in offered if _would_take_effect(each, config)]


def _would_take_effect(offer: Suggestion, config: Config) -> bool:
    """The evidence was gathered under earlier configs, and today's may treat the question otherwise."""
    if offer.finding.advice == Advice.FIX_SPEC:
        return True
    if width(offer.call) > LONGEST_CALL or offer.example.unreadable:
        return False
    risk = assess(offer.example.packet, config)
    is_settled = not risk.categories.isdisjoint(config.escalation_policy.never_escalate)
    has_moved = offer.finding.advice == Advice.STANDING_ANSWER and risk.route != offer.example.risk.route
    return not (risk.irreversible or risk.must_escalate or is_settled or has_moved)


def accept_standing_answer(context: Context, example: Ref, person: Person) -> bool:
    """Only while the evidence still supports the answer that the person saw."""
    offered = [each.finding for each in suggestions(context, person)]
    with context.transaction() as tx:
        db, now, config = tx.db, tx.now, tx.config
        if (record := check(tx, example, person).record) is None:
            return False
        rule = (record.risk.route, record.question.question_key, record.option_key)
        supported = [each.example for each in offered if each.advice == Advice.STANDING_ANSWER]
        active = [each for each in standing.every(db) if each.state_at(now) == ACTIVE]
        if rule not in [(each.route, each.question_key, each.option_key) for each in supported]:
            return False
        if rule[:2] in [(each.route, each.question_key) for each in active]:
            return False
        number = standing.add(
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


def standing_answers(context: Context, person: Person | None = None) -> list[WithExample]:
    """Active ones first, and then the newest."""
    with context.database.read() as db:
        found = _visible_to(db, context, person)
        examples = records.by_seq(db, [each.example_seq for each in found])
    found.sort(key=lambda each: (each.state_at(context.clock()) != ACTIVE, -each.seq))
    return [WithExample(each, examples[each.example_seq]) for each in found]


def revoke(context: Context, number: int, person: Person | None) -> bool:
    """Without a person, it is the operator at the command line."""
    with context.transaction() as tx:
        found = [
            each for each in _visible_to(tx.db, context, person) if (each.seq, each.state) == (number, ACTIVE)
        ]
        for answer in found:
            _end(tx, answer, REVOKED, person.id if person else "operator")
    return bool(found)


def _visible_to(db: sa.Connection, context: Context, person: Person | None) -> list[StandingAnswer]:
    config = context.config
    routes = scope_of(db, config, person).routes if person else config.all_routes
    return [each for each in standing.every(db) if config.route(each.route).name in routes]


def _end(tx: Transaction, answer: StandingAnswer, state: str, actor: str) -> None:
    standing.end(tx.db, answer, state, tx.now)
    tx.log(f"rule_{state}", actor, packet_seq=answer.example_seq, detail={"rule": answer.seq})
