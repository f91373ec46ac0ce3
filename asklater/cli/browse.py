"""`asklater list` and `asklater show`."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from asklater.cli import card
from asklater.cli.failures import refuse
from asklater.cli.output import AsJson, print_fields, print_json, print_table, say, warn
from asklater.domain.record import Record
from asklater.domain.times import iso


def _storable(text: str | None) -> str | None:
    """An argument can hold bytes that aren't UTF-8. They match nothing, but would fail the query."""
    return text and text.encode(errors="backslashreplace").decode()


PacketId = Annotated[str, typer.Argument(metavar="ID", help="The packet's id.", callback=_storable)]


class Which(StrEnum):
    PENDING = "pending"
    RESOLVED = "resolved"
    ALL = "all"


def list_packets(
    status: Annotated[Which, typer.Option(case_sensitive=False, help="Which packets.")] = Which.PENDING,
    task: Annotated[str | None, typer.Option(help="Only this task's.", callback=_storable)] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.", callback=_storable)] = None,
    route: Annotated[str | None, typer.Option(help="Only this route's.", callback=_storable)] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="At most this many.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List pending packets in digest order, or past ones."""
    from asklater.cli.database import service_context
    from asklater.storage import records

    pending = None if status is Which.ALL else status is Which.PENDING
    with service_context() as context, context.database.read() as db:
        found = records.search(db, pending, limit + 1, task_id=task, raised_by=agent, route=route)
    shown, now = found[:limit], context.clock()
    if as_json:
        print_json([card.as_data(record, context.config, now) for record in shown])
    elif not shown:
        kind = "packets" if pending is None else f"{status} packets"
        say(f"No {kind} match." if task or agent or route else f"No {kind}.")
    else:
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
    if len(found) > limit:
        warn(f"There are more than these {limit:,}; raise --limit to see them.")


def _flags(record: Record) -> str:
    risk = (
        "irreversible" if record.risk.irreversible else "must-escalate" if record.risk.must_escalate else ""
    )
    return f"{'urgent' if record.question.urgent else ''} {risk}"


def _state(record: Record) -> str:
    if record.pending:
        return "pending"
    return f"{record.outcome} {record.option_key or ''} ({card.decider(record)})"


def show(packet_id: PacketId, as_json: AsJson = False) -> None:
    """Show a packet in full, with its outcome and history."""
    from asklater.cli.database import service_context
    from asklater.service.reporting.export import masked_detail
    from asklater.storage import audit, records

    with service_context() as context, context.database.read() as db:
        record = records.by_id(db, [packet_id]).get(packet_id)
        if record is None:
            raise refuse(card.unknown(packet_id))
        events = audit.history(db, record.seq)
    for event in events:
        event.detail = masked_detail(event.detail, record.question.tool, context.config, record.params)
    now = context.clock()
    if as_json:
        history = [
            {"at": iso(e.at), "event": e.event, "actor": e.actor, "rule": e.rule, "detail": e.detail or {}}
            for e in events
        ]
        print_json(card.as_data(record, context.config, now) | {"history": history})
        return
    print_fields(card.fields(record, context.config, now))
    say("\nHistory", "bold")
    print_table(
        ["When", "Event", "By", "Rule", "Detail"],
        ([card.local(e.at), e.event, e.actor, e.rule or "", _pairs(e.detail or {})] for e in events),
    )


def _pairs(detail: dict[str, object]) -> str:
    return " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in detail.items())
