"""`asklater suggestions` and `asklater rules`."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

import typer

from asklater.cli import card
from asklater.cli.failures import refuse
from asklater.cli.output import AsJson, print_fields, print_json, print_table, say
from asklater.domain.history import SUSPENDED, Rule
from asklater.domain.times import iso
from asklater.insights.wording import (
    NEXT_STEPS,
    Suggestion,
    answer_of,
    call_of,
    no_suggestions,
    why_suspended,
)


def suggestions(as_json: AsJson = False) -> None:
    """Print the changes that past answers support."""
    from asklater.cli.database import service_context
    from asklater.service.reporting import learning

    with service_context() as context:
        found = learning.suggestions(context)
    if as_json:
        print_json([_suggestion_data(each) for each in found])
        return
    if not found:
        say(no_suggestions(context.config.learning))
    for number, each in enumerate(found):
        say("\n" * bool(number) + each.title, "bold")
        print_fields(
            [("Call", each.call), ("Evidence", each.evidence), ("Next", NEXT_STEPS[each.finding.advice])]
        )
        say(each.to_paste)


def _suggestion_data(suggestion: Suggestion) -> dict[str, object]:
    return {
        "kind": suggestion.finding.advice,
        "title": suggestion.title,
        "category": suggestion.example.question.category,
        "example_id": suggestion.example.id,
        "call": suggestion.call or None,
        **asdict(suggestion.finding.support),
        "text": suggestion.to_paste,
    }


def rules(
    revoke: Annotated[int | None, typer.Option(metavar="N", help="End this standing answer.")] = None,
    restore: Annotated[
        int | None, typer.Option(metavar="N", help="Let this suspended one answer again.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List standing answers, or revoke or restore one."""
    from asklater.cli.database import service_context
    from asklater.service.reporting import learning

    if revoke is not None and restore is not None:
        raise typer.BadParameter("give --revoke or --restore, not both")
    with service_context() as context:
        if restore is not None and not learning.restore(context, restore, None):
            raise refuse(f"Rule {restore} isn't suspended, or has expired, been replaced or been pruned.")
        if revoke is not None and not learning.revoke(context, revoke, None):
            raise refuse(f"There is no active rule {revoke}. `asklater rules` lists them.")
        found = learning.standing_answers(context)
    if changed := revoke or restore:
        found = [each for each in found if each.answer.seq == changed]
    now = context.clock()
    if as_json:
        print_json([_rule_data(each, now) | {"call": call_of(each.example) or None} for each in found])
    elif revoke is not None:
        say(f"Rule {revoke} is revoked. It answers no more packets, and its past answers stand.")
    elif restore is not None:
        say(f"Rule {restore} answers again, until {card.local(found[0].answer.expires_at)}.")
    elif not found:
        say("There are no standing answers. A reviewer accepts them in `/escalations suggestions`.")
    else:
        rows = ([*_row(each, now), call_of(each.example)] for each in found)
        print_table(["Rule", "State", "Until", "Route", "Question", "Answer", "Call"], rows)
        for each in found:
            if each.ending and each.answer.state == SUSPENDED:
                how = f" `asklater rules --restore {each.answer.seq}` restores it." * each.restorable
                say(f"Rule {each.answer.seq} is suspended: {each.ending.by} {why_suspended(each)}.{how}")


def _row(rule: Rule, now: datetime) -> list[str]:
    answer, example = rule.answer, rule.example
    until = card.local(answer.ended_at or answer.expires_at)
    said = (example.packet.question, answer_of(example))
    return [str(answer.seq), answer.state_at(now), until, answer.route, *said]


def _rule_data(rule: Rule, now: datetime) -> dict[str, object]:
    answer = rule.answer
    return {
        "rule": answer.seq,
        "state": answer.state_at(now),
        "route": answer.route,
        "question": rule.example.packet.question,
        "option_key": answer.option_key,
        "example_id": rule.example.id,
        "accepted_by": answer.accepted_by,
        "accepted_at": iso(answer.accepted_at),
        "expires_at": iso(answer.expires_at),
        "ended_at": answer.ended_at and iso(answer.ended_at),
        "ended_by": rule.ending and rule.ending.by,
        "graded_id": rule.ending and rule.ending.graded_id,
    }
