"""The commands that answer without Slack: `decide`, `settle` and `redeliver`."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from asklater.cli import card
from asklater.cli.browse import PacketId, storable
from asklater.cli.output import AsJson, confirm, print_fields, print_json, refuse, say
from asklater.domain.answers import (
    LONGEST_ALLOWANCE,
    REASON_CLASSES,
    Allow,
    Answer,
    Choose,
    Person,
    Ref,
    Reject,
    Result,
    Verdict,
    WriteIn,
    as_note,
    needs_confirming,
    takes_edit,
)
from asklater.domain.config_values import Reviewers
from asklater.domain.decision import COMMAND_LINE
from asklater.domain.packet import Packet
from asklater.domain.text import content_key, count, one_line, slug, visible
from asklater.domain.times import in_words, parse_duration
from asklater.domain.view import View
from asklater.insights.wording import what_it_allows

if TYPE_CHECKING:
    from asklater.service.transaction import Context


def member_id(text: str) -> str:
    """Check that a text is one person's member id. The audit log can't name a group or `anyone`."""
    try:
        name: str = TypeAdapter(Reviewers).validate_python(text.strip())[0]
    except ValidationError:
        name = ""
    if not name.startswith(("U", "W")):
        raise typer.BadParameter("give one person's Slack member id, such as U0123456789")
    return name


def _reason_class(text: str | None) -> str | None:
    if text is not None and slug(text) not in REASON_CLASSES:
        raise typer.BadParameter(f"use one of {', '.join(REASON_CLASSES)}")
    return text and slug(text)


def decide(
    packet_id: PacketId,
    reviewer: Annotated[
        str, typer.Option("--as", metavar="REVIEWER", callback=member_id, help="Your Slack member id.")
    ],
    option: Annotated[
        str | None, typer.Argument(metavar="[OPTION]", help="The option's key, or its number.")
    ] = None,
    reject: Annotated[
        str | None,
        typer.Option(
            metavar="REASON", callback=_reason_class, help=f"Reject it: {', '.join(REASON_CLASSES)}."
        ),
    ] = None,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="With --reject: what to do instead.")
    ] = None,
    write_in: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Answer in words. It approves no action.")
    ] = None,
    edit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="Approve the action with this parameter changed. Repeat it for more."
        ),
    ] = None,
    allow: Annotated[
        str | None,
        typer.Option(
            metavar="task|DURATION",
            help="Approve the call, and allow its like: in its task, or for its agent for up to P30D.",
        ),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask for confirmation.")] = False,
    as_json: AsJson = False,
) -> None:
    """Answer a packet as a reviewer, for when Slack is down."""
    from asklater.cli.database import in_a_reviewers_name, wait_until_published
    from asklater.service.review import decisions
    from asklater.service.views import viewed

    if sum(given is not None for given in (edit or allow or option, reject, write_in)) != 1 or (
        edit and allow
    ):
        raise typer.BadParameter("give exactly one of OPTION, --allow, --edit, --reject and --write-in")
    if note is not None and reject is None:
        raise typer.BadParameter("--note goes with --reject")
    person = Person(reviewer)
    with in_a_reviewers_name() as context:
        if not context.config.review.command_line:
            raise refuse(f"Nothing changed. {decisions.NO_COMMAND_LINE}")
        [result] = viewed(context, [decisions.look(context, packet_id, person)])
        if edit and result.verdict is Verdict.ALLOWED and result.record:
            [result] = viewed(
                context, [_approve_edited(context, result.record, person, option, edit, yes, as_json)]
            )
        elif (
            not edit
            and result.verdict in (Verdict.ALLOWED, Verdict.ALREADY_CHOSEN)
            and (record := result.record)
        ):
            answer: Answer
            if allow is not None:
                answer, words = _allowing(record, allow, option)
            elif option is not None:
                answer = Choose(_index_of(record.packet, option))
                words = card.option_name(record.packet, record.packet.options[answer.index].key)
            elif reject is not None:
                answer, words = Reject(reject, as_note(note or "")), f"reject, as {reject}"
            else:
                answer, words = WriteIn(as_note(write_in or "")), "a written answer"
            fields = [*card.fields(record, context.clock()), ("Your choice", words)]
            print_fields(fields, stderr=as_json)
            if isinstance(answer, Choose) and not yes:
                _confirm_choice(record, answer.index)
            if isinstance(answer, Allow) and not yes:
                confirm("\nNobody will be asked about those.", "Nothing was decided.")
            [result] = viewed(
                context, [decisions.decide(context, Ref.of(record), person, answer, COMMAND_LINE)]
            )
        is_published = result.verdict is Verdict.DECIDED and wait_until_published(context, packet_id)
    if as_json:
        data = card.as_data(result.record, context.config, context.clock()) if result.record else {}
        print_json(
            {"verdict": result.verdict.name.lower(), "id": packet_id, "published": is_published} | data
        )
    message = _explain(result, packet_id, reviewer)
    if not result.took_effect:
        raise refuse(message)
    if not as_json:
        say(f"\n{message}", "bold")


def _allowing(record: View, span: str, option: str | None) -> tuple[Allow, str]:
    try:
        lifetime = None if span.strip().lower() == "task" else parse_duration(span)
    except ValueError:
        lifetime = timedelta.max
    if lifetime and lifetime > LONGEST_ALLOWANCE:
        raise typer.BadParameter("--allow takes `task`, or a duration of up to 30 days such as PT8H or P7D")
    if not (record.offers and (action := record.packet.action)):
        raise refuse(f"Nothing changed. No rule can be offered for this packet. {record.why_it_asks}".strip())
    if (
        option is not None
        and record.packet.options[_index_of(record.packet, option)].key != action.option_key
    ):
        raise refuse("--allow approves the action, which that option doesn't run. Leave the option out.")
    where = f"for this agent, for {in_words(lifetime)}" if lifetime else "in this task"
    rules = "".join(f"\n- {what_it_allows(each)}" for each in record.offers)
    return Allow(content_key(record.offers), lifetime), f"approve it, and allow {where}:{rules}"


def _approve_edited(
    context: "Context",
    record: View,
    person: Person,
    option: str | None,
    changes: list[str],
    yes: bool,
    as_json: bool,
) -> Result:
    """Approve an edited action, with the checks of Slack's form, and values as they would be typed there."""
    from asklater.domain.editing import fields_of
    from asklater.service.review.edits import approve_edited

    if not (takes_edit(record) and (action := record.packet.action)):
        raise refuse("This packet has no action to edit.")
    if (
        option is not None
        and record.packet.options[_index_of(record.packet, option)].key != action.option_key
    ):
        raise refuse("An edit approves the action, which that option doesn't run. Leave the option out.")
    names, typed = [field.name for field in fields_of(record)], {}
    for name, equals, value in (str(storable(each)).partition("=") for each in changes):
        if not equals or name not in names:
            known = one_line(", ".join(names), 1000, exact=True)
            raise refuse(f"Write --edit NAME=VALUE. The parameters that can be edited are: {known}.")
        typed[names.index(name)] = value
    words = visible(f"approve, with {', '.join(changes)}")
    print_fields([*card.fields(record, context.clock()), ("Your choice", words)], stderr=as_json)
    if not yes and needs_confirming(record, action.option_key):
        confirm("\nThis can't be undone.", "Nothing was decided.")
    return approve_edited(context, Ref.of(record), person, typed, [], COMMAND_LINE)


def _index_of(packet: Packet, given: str) -> int:
    keys = [option.key for option in packet.options]
    numbers = [] if any(key.strip().isdigit() for key in keys) else [str(n + 1) for n in range(len(keys))]
    for names in (keys, numbers):
        if given in names:
            return names.index(given)
    listed = "".join(f"\n  {one_line(card.option_name(packet, key), 400)}" for key in keys)
    how = f"its key, or its number from 1 to {len(keys)}" if numbers else "its key"
    raise refuse(f"There is no option {given!r}. Name one of these by {how}:{listed}")


def _is_another_number(packet: Packet, index: int) -> bool:
    """Whether an option's key is another option's number, as with the keys 0, 1 and 2."""
    return packet.options[index].key in {str(n + 1) for n in range(len(packet.options)) if n != index}


def _confirm_choice(record: View, index: int) -> None:
    if _is_another_number(record.packet, index):
        confirm(f"\nThat is option {index + 1}, chosen by its key and not by number.", "Nothing was decided.")
    if needs_confirming(record, record.packet.options[index].key):
        confirm("\nThis can't be undone.", "Nothing was decided.")


def _explain(result: Result[View], packet_id: str, reviewer: str) -> str:
    record = result.record
    if result.verdict is Verdict.NOT_A_REVIEWER:
        return (
            f"{reviewer} is not a reviewer of this packet's route, so nothing changed. "
            "`asklater show` names the route, and the service's config lists its reviewers."
        )
    if record is None:
        return card.unknown(packet_id)
    outcome = one_line(card.outcome(record), 400)
    match result.verdict:
        case Verdict.DECIDED if record.packet.action:
            return f"Decided: {outcome}. The action is {'approved' if record.approved else 'not approved'}."
        case Verdict.DECIDED:
            return f"Decided: {outcome}."
        case Verdict.COUNTED | Verdict.ALREADY_COUNTED:
            votes = record.review.votes or {}
            missing = record.risk.approvals - list(votes.values()).count(votes[reviewer])
            counted = "is counted" if result.took_effect else "was already counted"
            return f"The choice of {reviewer} {counted}. {count(missing, 'more reviewer')} must agree."
        case Verdict.CONFLICT:
            return f"Nothing changed. {'; '.join(map(str, result.conflicts))}"
        case Verdict.EDITED_SINCE:
            return "Someone has just edited the parameters, so nothing changed. Run this again to see them."
        case Verdict.ALREADY_CHOSEN:
            return f"Nothing changed. {', '.join(sorted(record.choosers))} has just chosen in Slack."
        case Verdict.TOO_LATE:
            applied = "Its default applies." if record.pending else f"The outcome: {outcome}."
            return f"Too late: the deadline passed at {card.local(record.review.expires_at)}. {applied}"
        case _:
            return f"Already decided by {card.decider(record)}: {outcome}. A decision is final."


def settle(
    packet_id: PacketId,
    reviewer: Annotated[
        str, typer.Option("--as", metavar="REVIEWER", callback=member_id, help="Your Slack member id.")
    ],
    ran: Annotated[bool, typer.Option("--ran", help="It took place.")] = False,
    did_not_run: Annotated[bool, typer.Option("--did-not-run", help="It had no effect.")] = False,
) -> None:
    """Record whether an action took place, after checking the other system."""
    from asklater.cli.database import in_a_reviewers_name, wait_until_published
    from asklater.service.effects import steps

    if ran == did_not_run:
        raise typer.BadParameter("give exactly one of --ran and --did-not-run")
    with in_a_reviewers_name() as context:
        if why := steps.settle(context, packet_id, Person(reviewer), ran):
            raise refuse(f"Nothing changed. {why}")
        wait_until_published(context, packet_id)
    say(f"The action is {'committed' if ran else 'failed'} and won't run. A waiting branch wakes.")


def redeliver(packet_id: PacketId) -> None:
    """Hand a decision to the resume workers again, as after a dead letter."""
    from asklater.cli.database import service_context
    from asklater.service.effects import ledgers

    with service_context() as context:
        record = ledgers.redeliver(context, packet_id)
    if record is None:
        raise refuse(card.unknown(packet_id))
    if record.pending:
        raise refuse("This packet is still pending, so there is no decision to deliver.")
    if record.question.pruned:
        raise refuse("This packet was pruned, so the `resume` that its branch needs is gone.")
    say(
        f"The service delivers it again, as revision {record.revision}. An action that ran doesn't run again."
    )
