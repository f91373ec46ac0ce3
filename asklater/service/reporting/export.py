"""Reading the whole history in pages, to export it, verify its chain or replay it.

One long read would keep SQLite from emptying its write-ahead log, and PostgreSQL from vacuuming,
for as long as a slow consumer takes.
"""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from itertools import chain as in_turn
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa

from asklater.domain import chain
from asklater.domain.chain import Link, Verification
from asklater.domain.config import Config
from asklater.domain.errors import SetupError
from asklater.domain.history import REVOKED, SUSPENDED, StandingAnswer
from asklater.domain.masking import MASK, Mask, hidden
from asklater.domain.record import Record
from asklater.domain.status import State
from asklater.domain.times import iso
from asklater.domain.view import View, view_of
from asklater.insights.replay import Replay
from asklater.service.transaction import Context
from asklater.storage import audit, records, tables
from asklater.storage.database import Database
from asklater.storage.precedents import all_standing_answers
from asklater.storage.records import record_of, row_of
from asklater.storage.snapshots import Progress
from asklater.storage.tables import packets, task_ends

PAGE = 500

Row = sa.Row[Any]


def packet_records(database: Database, sprint: str | None, since: datetime | None) -> Iterator[Record]:
    """Yield records in order of intake. `since` goes by the decision, or else by the question."""
    query = packets.select()
    if sprint is not None:
        query = query.where(packets.c.sprint == sprint)
    if since:
        query = query.where(sa.func.coalesce(packets.c.decided_at, packets.c.raised_at) >= since)
    for page in _pages(database, query, packets.c.seq):
        yield from (record_of(row._mapping) for row in page)


def events(database: Database, sprint: str | None, since: datetime | None) -> Iterator[Row]:
    """Yield audit events with their packet's or task's sprint. Events with neither pass that filter."""
    its_sprint = sa.func.coalesce(packets.c.sprint, task_ends.c.sprint)
    earlier = tables.audit.alias("earlier").c
    previous = (
        sa.select(earlier.hash).where(earlier.seq < tables.audit.c.seq).order_by(earlier.seq.desc()).limit(1)
    )
    query = (
        sa.select(tables.audit, packets.c.id.label("packet_id"), packets.c.tool, its_sprint.label("sprint"))
        .add_columns(previous.scalar_subquery().label("previous"))
        .outerjoin_from(tables.audit, packets, packets.c.seq == tables.audit.c.packet_seq)
        .outerjoin(
            task_ends, tables.audit.c.packet_seq.is_(None) & (task_ends.c.task_id == tables.audit.c.task_id)
        )
    )
    if sprint is not None:
        query = query.where(sa.func.coalesce(its_sprint, sprint) == sprint)
    if since:
        # From the first such event on, since times aren't quite in order and a gap would break the chain.
        with database.read() as db:
            first = db.scalar(sa.select(sa.func.min(tables.audit.c.seq)).where(tables.audit.c.at >= since))
        query = query.where(tables.audit.c.seq >= first if first else sa.false())
    for page in _pages(database, query, tables.audit.c.seq):
        yield from page


def whole_log(database: Database) -> Iterator[Row]:
    """Yield every audit event, with times and details as stored, since a changed one may no longer parse."""
    raw = {"detail": sa.cast(tables.audit.c.detail, sa.Text).label("detail")}
    raw |= {"at": sa.cast(tables.audit.c.at, sa.Text).label("at")} if database.is_sqlite else {}
    query = (
        sa.select(*(raw.get(column.name, column) for column in tables.audit.c))
        .order_by(tables.audit.c.seq)
        .limit(PAGE)
    )
    following = query
    while True:
        with database.read() as db:
            if not (page := db.execute(following).all()):
                return
        yield from page
        following = query.where(tables.audit.c.seq > page[-1].seq)


def timeline(database: Database, kinds: list[str]) -> Iterator[tuple[Row, Record]]:
    """Yield events of these kinds with their packets. The write lock makes their order the true one."""
    query = sa.select(
        tables.audit.c.at, tables.audit.c.event, tables.audit.c.packet_seq, tables.audit.c.detail
    )
    for page in _pages(database, query.where(tables.audit.c.event.in_(kinds)), tables.audit.c.seq):
        with database.read() as db:
            found = records.by_seq(db, {event.packet_seq for event in page})
        yield from ((event, found[event.packet_seq]) for event in page)


def _pages(database: Database, query: sa.Select[Any], key: sa.Column[int]) -> Iterator[list[Row]]:
    """Yield rows by ranges of the key, to its present end. With LIMIT, a narrow filter means a long scan."""
    with database.read() as db:
        last = db.scalar(sa.select(sa.func.max(key))) or 0
    query = query.where(key > sa.bindparam("after"), key <= sa.bindparam("until")).order_by(key)
    for after in range(0, last, PAGE):
        with database.read() as db:
            page = list(db.execute(query, {"after": after, "until": min(after + PAGE, last)}))
        yield page


DECISION_FIELDS = (
    *("id", "task_id", "run_id", "sprint", "raised_by", "category", "route", "question"),
    *("recommended_key", "confidence", "urgent", "irreversible", "must_escalate", "inquiry", "escalated"),
    *("raised_at", "shown_at", "expires_at", "status", "outcome", "option_key", "source", "rule"),
    *("decided_by", "decided_at", "seconds_to_decide", "overridden", "bulk", "other_tab", "reason_class"),
    *("note", "grade", "tool", "params", "edited", "approved", "effect", "resumed", "packet", "key"),
    *("labels", "config_version"),
)
AUDIT_FIELDS = (
    *("seq", "at", "event", "actor", "packet_id", "task_id", "sprint", "route", "rule", "detail"),
    *("masked", "previous", "hashed", "hash"),
)


WITH_TEXT = (*chain.QUOTING, "paused")
_NAMES = ("actor", "packet_id", "task_id", "sprint", "rule", "hashed")


def decisions(context: Context, sprint: str | None, since: datetime | None) -> Iterator[dict[str, Any]]:
    for record in packet_records(context.database, sprint, since):
        view = view_of(record, context.config)
        yield _row(DECISION_FIELDS, dict.fromkeys(DECISION_FIELDS) | row_of(view) | _derived(view))


def audit_events(context: Context, sprint: str | None, since: datetime | None) -> Iterator[dict[str, Any]]:
    config, of_no_call = context.config, Mask()
    for event in events(context.database, sprint, since):
        its_sprint = event.sprint or config.sprint_at(event.at)
        if sprint in (None, its_sprint):
            mask = _mask_of(context, event) if event.packet_seq and event.event in WITH_TEXT else of_no_call
            detail = shown_detail(event.event, event.detail, mask)
            row = event._asdict() | {"sprint": its_sprint, "hashed": chain.text_of(event)}
            row |= {name: hidden(row[name]) for name in _NAMES if row[name]}
            shown = {"detail": detail, "masked": bool(event.erased) or detail != (event.detail or {})}
            yield _row(AUDIT_FIELDS, row | shown | {"previous": event.previous or chain.START})


def _mask_of(context: Context, event: Row) -> Mask:
    with context.database.read() as db:
        return view_of(records.by_seq(db, [event.packet_seq])[event.packet_seq], context.config).mask


def shown_detail(event: str, detail: dict[str, Any] | None, mask: Mask) -> dict[str, Any]:
    """Return an event's detail, masked.

    Only some events quote an agent or a person. The others' words are ours, and one may be a password.
    """
    shown = (mask if event in WITH_TEXT else Mask()).prose(detail or {})
    if detail and "diff" in detail:
        shown["diff"] = {
            hidden(name): {side: mask.call({name: value}).popitem()[1] for side, value in sides.items()}
            for name, sides in detail["diff"].items()
        }
    return shown


def _derived(view: View) -> dict[str, Any]:
    packet, decision, advice = view.document, view.decision, view.packet.recommendation
    return {
        **({} if view.packet.is_recommended else dict.fromkeys(("recommended_key", "overridden"))),
        **({} if advice.confidence else {"confidence": None}),
        "question": packet["question"],
        "inquiry": view.question.about_seq is not None,
        "status": State.PENDING if view.pending else State.RESOLVED,
        "bulk": bool(decision and decision.bulk),
        "other_tab": bool(view.review.other_tab),
        "reason_class": decision and decision.reason_class,
        "note": decision and decision.note,
        "params": view.params if view.packet.action else None,
        "edited": view.review.edit.params is not None,
        "effect": view.effect and view.effect.state,
        "packet": packet,
        "labels": view.labels,
    }


def _row(fields: tuple[str, ...], values: dict[str, Any]) -> dict[str, Any]:
    return {name: iso(value) if isinstance(value := values[name], datetime) else value for name in fields}


_UNREADABLE = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)


def verify_database(
    database: Database, anchor: str | None, progress: Progress = lambda *_: None
) -> Verification:
    # First, since a running service goes on appending.
    with database.read() as db:
        end, last = audit.head(db), audit.last_seq(db)

    def checked(row: Row) -> Link:
        progress("Verifying events", row.seq, last)
        return _stored(row)

    return chain.verify(map(checked, whole_log(database)), anchor, end=end)


def _stored(row: Row) -> Link:
    try:
        at = datetime.fromisoformat(row.at) if isinstance(row.at, str) else row.at
        at = at if at.tzinfo else at.replace(tzinfo=UTC)
        read = dict(zip(row._fields, row, strict=True), at=at, detail=row.detail and json.loads(row.detail))
        return Link(row.seq, chain.text_of(SimpleNamespace(**read)), row.hash)
    except _UNREADABLE:
        return Link(row.seq, None, row.hash)


class Export:
    """The lines of `asklater export audit`. It may start anywhere in the log, but may leave nothing out."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._rows = (self._read(number, line) for number, line in enumerate(lines, 1) if line.strip())
        self.masked = 0  # events whose detail can't be checked

    def verify(self, anchor: str | None) -> Verification:
        if (first := next(self._rows, None)) is None:
            raise SetupError("The file is empty. Make one with `asklater export audit --output FILE.jsonl`.")
        return chain.verify(map(self._link, in_turn([first], self._rows)), anchor, str(first["previous"]))

    def _read(self, number: int, line: str) -> dict[str, Any]:
        try:
            row: dict[str, Any] = json.loads(line)
            return row | {"seq": int(row["seq"]), "previous": row["previous"]}
        except _UNREADABLE:
            raise SetupError(
                f"Line {number} isn't an event of `asklater export audit`, as JSON Lines."
            ) from None

    def _link(self, row: dict[str, Any]) -> Link:
        """Turn an exported row into a link, checking that what a reader sees is what was hashed."""
        if MASK in str(row.get("hashed")):
            raise SetupError(f"Event {row['seq']} has a secret in a name, so only the database can prove it.")
        try:
            hashed = dict(zip(chain.FIELDS, json.loads(row["hashed"]), strict=True))
            is_masked = row["masked"] is True and row["event"] in WITH_TEXT
            self.masked += is_masked
            agrees = (
                all(row[name] == hashed[name] for name in ("event", "actor", "task_id", "route", "rule"))
                and row["at"] == iso(datetime.fromisoformat(hashed["at"]))
                and (is_masked or chain.detail_hash(row["detail"]) == hashed["detail"])
            )
        except _UNREADABLE:
            agrees = False
        return Link(row["seq"], row["hashed"] if agrees else None, row.get("hash"))


_EVENTS = ["escalated", "resolved", "rule_accepted", "rule_restored", f"rule_{REVOKED}", f"rule_{SUSPENDED}"]


def replay(database: Database, config: Config, most_listed: int) -> Replay:
    @cache  # read on first use, so that it has every rule that the timeline can mention
    def rules() -> dict[int, StandingAnswer]:
        with database.read() as db:
            return {rule.seq: rule for rule in all_standing_answers(db)}

    run = Replay(config, most_listed)
    for event, record in timeline(database, _EVENTS):
        match event.event:
            case "resolved" if record.review.escalated:
                run.resolved(record)
            case "escalated" | "resolved":
                run.raised(record, event.at)
            case "rule_accepted" | "rule_restored":
                run.rule_began(rules()[event.detail["rule"]])
            case _:
                run.rule_ended(rules()[event.detail["rule"]])
    return run
