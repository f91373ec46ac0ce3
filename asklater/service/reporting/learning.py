"""Grades, suggestions and standing answers. None of them changes a finished decision."""

from dataclasses import dataclass
from datetime import datetime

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
from asklater.storage import audit, history, messages, records, standing


@dataclass(frozen=True)
class Rule:
    answer: StandingAnswer
    example: Record


def grade(context: Context, ref: Ref, person: Person, verdict: str, digest_seq: int = 0) -> Result:
    """The latest grade counts. `digest_seq` is the message that asked for it, if one did."""
    now = context.clock()
    with context.database.write() as db:
        result = check(db, context.config, ref, person, now)
        if (record := result.record) is None:
            return result
        if record.pending:
            return Result(Verdict.UNKNOWN)
        record.grade = verdict
        records.save(db, record, "grade")
        audit.append(db, [audit.about(record, now, "graded", person.id, detail={"grade": verdict})])
        messages.refresh(db, [digest_seq], now)
        for rule in standing.every(db) if verdict == WRONG else []:
            gave_it = rule.seq == record.detail("standing_answer")
            key = record.question_key or question_key(record.packet)
            gives_it = (rule.route, rule.question_key, rule.option_key) == (
                record.route,
                key,
                record.option_key,
            )
            if rule.state == ACTIVE and (gave_it or gives_it):
                _end(db, rule, SUSPENDED, person.id, now)
        return Result(Verdict.GRADED, record)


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
    has_moved = offer.finding.advice == Advice.STANDING_ANSWER and risk.route != offer.example.route
    return not (risk.irreversible or risk.must_escalate or is_settled or has_moved)


def accept_standing_answer(context: Context, example: Ref, person: Person) -> bool:
    """Only while the evidence still supports the answer that the person saw."""
    now, config = context.clock(), context.config
    offered = [each.finding for each in suggestions(context, person)]
    with context.database.write() as db:
        if (record := check(db, config, example, person, now).record) is None:
            return False
        rule = (record.route, record.question_key, record.option_key)
        supported = [each.example for each in offered if each.advice == Advice.STANDING_ANSWER]
        active = [each for each in standing.every(db) if each.state_at(now) == ACTIVE]
        if rule not in [(each.route, each.question_key, each.option_key) for each in supported]:
            return False
        if rule[:2] in [(each.route, each.question_key) for each in active]:
            return False
        number = standing.add(
            db,
            route=record.route,
            question_key=record.question_key,
            option_key=record.option_key,
            example_seq=record.seq,
            accepted_by=person.id,
            accepted_at=now,
            expires_at=now + parse_duration(config.learning.standing_answer_lifetime),
        )
        audit.append(db, [audit.about(record, now, "rule_accepted", person.id, detail={"rule": number})])
        return True


def rules(context: Context, person: Person | None = None) -> list[Rule]:
    """Active ones first, and then the newest."""
    with context.database.read() as db:
        found = _rules_of(db, context, person)
        examples = records.by_seq(db, [each.example_seq for each in found])
    found.sort(key=lambda each: (each.state_at(context.clock()) != ACTIVE, -each.seq))
    return [Rule(each, examples[each.example_seq]) for each in found]


def revoke(context: Context, number: int, person: Person | None) -> bool:
    """Without a person, it is the operator at the command line."""
    with context.database.write() as db:
        found = [
            each for each in _rules_of(db, context, person) if (each.seq, each.state) == (number, ACTIVE)
        ]
        for rule in found:
            _end(db, rule, REVOKED, person.id if person else "operator", context.clock())
    return bool(found)


def _rules_of(db: sa.Connection, context: Context, person: Person | None) -> list[StandingAnswer]:
    config = context.config
    routes = scope_of(db, config, person).routes if person else config.all_routes
    return [each for each in standing.every(db) if config.route(each.route).name in routes]


def _end(db: sa.Connection, rule: StandingAnswer, state: str, actor: str, now: datetime) -> None:
    standing.end(db, rule, state, now)
    audit.append(db, [audit.Event(now, f"rule_{state}", actor, rule.example_seq, detail={"rule": rule.seq})])
