"""`asklater list` and `asklater show`."""

import json
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from asklater.cli import card
from asklater.cli.output import AsJson, print_fields, print_json, print_table, refuse, say, warn
from asklater.domain.text import one_line
from asklater.domain.times import iso
from asklater.domain.view import View

if TYPE_CHECKING:
    from asklater.service.transaction import Transaction


def storable(text: str | None) -> str | None:
    """Escape any bytes of an argument that aren't UTF-8. They match nothing, but would fail the query."""
    return text and text.encode(errors="backslashreplace").decode()


PacketId = Annotated[str, typer.Argument(metavar="ID", help="The packet's id.", callback=storable)]


class Which(StrEnum):
    PENDING = "pending"
    RESOLVED = "resolved"
    ALL = "all"
    INVALID = "invalid"


def labels_given(given: list[str]) -> dict[str, str]:
    if not all("=" in each for each in given):
        raise typer.BadParameter("write NAME=VALUE, as in trace=4bf92f35", param_hint="--label")
    return dict(str(storable(each)).split("=", 1) for each in given)


def list_packets(
    status: Annotated[
        Which | None,
        typer.Option(case_sensitive=False, help="By default pending, or all with the next three options."),
    ] = None,
    branch: Annotated[
        str | None, typer.Option(help="Only this branch's, with why each is parked.", callback=storable)
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Only with this label. Repeat it for more.")
    ] = None,
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="Only decisions that nobody has acted on.")
    ] = False,
    task: Annotated[str | None, typer.Option(help="Only this task's.", callback=storable)] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.", callback=storable)] = None,
    route: Annotated[str | None, typer.Option(help="Only this route's.", callback=storable)] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="At most this many.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List pending packets in digest order, or past ones."""
    from asklater.cli.database import service_context
    from asklater.service.reporting.search import Search, find, find_invalid, with_standing

    is_traced = bool(branch or label)
    which = status or (Which.ALL if is_traced or unfinished else Which.PENDING)
    pending = {Which.PENDING: True, Which.RESOLVED: False}.get(which)
    search = Search(
        pending, unfinished, task or None, agent, route, branch or None, labels_given(label or [])
    )
    with service_context() as context, context.reading() as tx:
        wants_invalid = which is Which.INVALID or (is_traced and which is Which.ALL and not unfinished)
        refused = find_invalid(tx, search, limit + 1) if wants_invalid else []
        found = [] if which is Which.INVALID else find(tx, search, limit + 1)
        is_cut, refused = len(refused) + len(found) > limit, refused[:limit]
        shown, standing = with_standing(tx, found[: limit - len(refused)])
        if as_json:
            print_json([*refused, *(_as_data(tx, each, standing) for each in shown)])
        elif not (shown or refused):
            kind = "unfinished decisions" if unfinished else f"{which} packets".removeprefix("all ")
            say(f"No {kind} match." if task or agent or route or is_traced else f"No {kind}.")
        elif is_traced or unfinished or refused:
            rows = [
                [each["id"], each.get("task_id") or "", "invalid", "; ".join(_errors(each))]
                for each in refused
            ]
            rows += [
                [r.id, r.question.task_id, _state(r), standing[r.seq]["why"], r.packet.question]
                for r in shown
            ]
            print_table(["ID", "Task", "State", "Why", "Question"][: 4 + bool(shown)], rows)
        else:
            _print_packets(shown, bool(pending), tx.now)
    if is_cut:
        warn(f"There are more than these {limit:,}; raise --limit to see them.")


def _print_packets(shown: list[View], pending: bool, now: datetime) -> None:
    print_table(
        ["ID", "Task", "Agent", "Flags", "Expires" if pending else "Outcome", "Question"],
        (
            [
                *(record.id, record.question.task_id, record.question.raised_by, _flags(record)),
                card.time_left(record, now) if pending else _state(record),
                record.packet.question,
            ]
            for record in shown
        ),
    )


def _as_data(tx: "Transaction", record: View, standing: dict[int, dict[str, Any]]) -> dict[str, Any]:
    return card.as_data(record, tx.config, tx.now) | standing[record.seq]


def _errors(status: dict[str, Any]) -> list[str]:
    return [f"{each['field']}: {each['message']}" for each in status["errors"]]


def _flags(record: View) -> str:
    risk = (
        "irreversible" if record.risk.irreversible else "must-escalate" if record.risk.must_escalate else ""
    )
    return f"{'urgent' if record.question.urgent else ''} {risk}"


def _state(record: View) -> str:
    if record.pending:
        return "pending"
    return f"{record.outcome} {record.option_key or ''} ({card.decider(record)})"


def show(packet_id: PacketId, as_json: AsJson = False) -> None:
    """Show a packet in full, with its outcome and history."""
    from asklater.cli.database import service_context
    from asklater.service.intake.receipts import newest_refusal
    from asklater.service.reporting.export import shown_detail
    from asklater.service.reporting.search import invalid_as_shown, with_standing
    from asklater.storage import audit

    with service_context() as context, context.reading() as tx:
        if (found := tx.find(packet_id)) is None:
            if (refused := newest_refusal(tx.db, packet_id)) is None:
                raise refuse(card.unknown(packet_id))
            _show_invalid(packet_id, invalid_as_shown(refused), as_json)
            return
        [record], standing = with_standing(tx, [found])
        events, data = audit.history(tx.db, record.seq), _as_data(tx, record, standing)
    for event in events:
        event.detail = shown_detail(event.event, event.detail, record.mask)
    now = context.clock()
    if as_json:
        history = [
            {"at": iso(e.at), "event": e.event, "actor": e.actor, "rule": e.rule, "detail": e.detail or {}}
            for e in events
        ]
        print_json(data | {"history": history})
        return
    print_fields([*card.fields(record, now), ("Now", one_line(data["why"], 2000))])
    say("\nHistory", "bold")
    print_table(
        ["When", "Event", "By", "Rule", "Detail"],
        ([card.local(e.at), e.event, e.actor, e.rule or "", _pairs(e.detail or {})] for e in events),
    )


def _show_invalid(packet_id: str, status: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(status)
    else:
        known = [
            ("Packet", packet_id),
            ("Task", status.get("task_id")),
            ("Labels", _pairs(status.get("labels", {}))),
        ]
        print_fields([*known, ("Status", "invalid"), ("Errors", "\n".join(_errors(status)))])


def _pairs(detail: dict[str, object]) -> str:
    return " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in detail.items())
