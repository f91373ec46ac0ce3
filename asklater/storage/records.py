"""Reading and writing packets, and turning their rows into records and back."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from operator import attrgetter, itemgetter
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import sqlalchemy as sa

from asklater.domain.decision import Decision
from asklater.domain.ledger import Ledger
from asklater.domain.phases import Phase, check_move
from asklater.domain.reasons import Reason
from asklater.domain.record import Edit, Held, Pruned, Question, Record, RecordedDecision, Referral, Review
from asklater.domain.risk import Risk
from asklater.storage.database import insert_all, rows_with
from asklater.storage.tables import HAS_RUN, labels, packets

PENDING = packets.c.outcome.is_(None)
_HELD = packets.alias("held").c
# Not by the column itself, which would take a count of the queue off its index.
WAITING = PENDING & packets.c.seq.not_in(sa.select(_HELD.seq).where(_HELD.held_until.is_not(None)))
# Read as text, since PostgreSQL's JSON operators fail on some characters that a note can hold.
PRUNED = sa.func.coalesce(sa.cast(packets.c.details, sa.Text), "").startswith('{"pruned"')
DIGEST_ORDER = (packets.c.rank, packets.c.expires_at, packets.c.seq)

_COPIES: WeakKeyDictionary[sa.Connection, MutableMapping[int, Record]] = WeakKeyDictionary()
_BY_SEQ = packets.select().where(packets.c.seq.in_(sa.bindparam("seqs", expanding=True)))
_UPDATE = packets.update().where(packets.c.seq == sa.bindparam("this"))
_UPDATE_PENDING = _UPDATE.where(PENDING)
# These are polled. Without the ordering, PostgreSQL may scan the queue in the hope of an early match.
_LAPSED = (
    sa.select(packets.c.seq)
    .where(packets.c.lease_until <= sa.bindparam("now"))
    .order_by(packets.c.lease_until)
    .limit(256)
)
_NOW = sa.bindparam("now", type_=packets.c.expires_at.type)
_OVERDUE = (
    sa.select(packets.c.seq)
    .where(PENDING, packets.c.held_until.is_(None), packets.c.expires_at <= _NOW)
    .order_by(packets.c.expires_at),
    sa.select(packets.c.seq).where(packets.c.held_until <= _NOW).order_by(packets.c.held_until),
)
_FIRST_OVERDUE = sa.union_all(*(sa.select(query.limit(256).subquery()) for query in _OVERDUE))


def share_copies(db: sa.Connection) -> MutableMapping[int, Record]:
    """Make whoever reads a packet through this connection get the same record, from now on."""
    return _COPIES.setdefault(db, WeakValueDictionary())


def load(db: sa.Connection, query: sa.Executable, values: dict[str, Any] | None = None) -> list[Record]:
    return _records(db, db.execute(query, values))


def _records(db: sa.Connection, rows: sa.Result[Any]) -> list[Record]:
    copies = _COPIES.get(db, dict[int, Record]())
    return [
        copies.get(row["seq"]) or copies.setdefault(row["seq"], record_of(row)) for row in rows.mappings()
    ]


def by_seq(db: sa.Connection, seqs: Iterable[int]) -> dict[int, Record]:
    return {record.seq: record for record in load(db, _BY_SEQ, {"seqs": list(seqs)})}


def sizes(db: sa.Connection, seqs: Collection[int]) -> dict[int, int]:
    query = sa.select(packets.c.seq, sa.func.length(packets.c.body)).where(packets.c.seq.in_(seqs))
    return {row[0]: row[1] for row in db.execute(query)}


def by_id(db: sa.Connection, ids: Iterable[str]) -> dict[str, Record]:
    return {each.id: each for each in _records(db, rows_with(db, packets.c.id, list(ids)))}


def newest_of_call(db: sa.Connection, key: str | None, identity: str) -> Record | None:
    alike = packets.select().where(packets.c.identity == identity, packets.c.key == key)
    return next(iter(load(db, alike.order_by(packets.c.seq.desc()).limit(1))), None)


def has_ever_run(db: sa.Connection, key: str | None, identity: str) -> bool:
    runs = sa.select(packets.c.key).where(packets.c.identity == identity, sa.text(HAS_RUN))
    return db.execute(runs.where(packets.c.key == key).limit(1)).first() is not None


def label_rows(records: Iterable[Record]) -> list[dict[str, Any]]:
    labelled = (each for each in records if each.packet.labels)
    return [
        {"name": n, "value": v, "packet_seq": each.seq} for each in labelled for n, v in each.labels.items()
    ]


def last_seq(db: sa.Connection) -> int:
    return db.scalar(sa.select(sa.func.max(packets.c.seq))) or 0


def write(db: sa.Connection, records: Iterable[Record]) -> dict[int, Collection[str]]:
    """Insert new records, and update what differs in the others. Returns the columns written, by packet."""
    new: list[tuple[Record, dict[str, Any]]] = []
    changed: dict[int, Collection[str]] = {}
    updates: dict[tuple[bool, tuple[str, ...]], list[dict[str, Any]]] = defaultdict(list)
    for record in records:
        stored, row = record.stored, row_of(record)
        if stored is None:
            new.append((record, row))
            changed[record.seq] = row.keys()
        elif differs := {name: value for name, value in row.items() if value != stored.get(name)}:
            check_move(Phase(stored["phase"]), record.phase)
            changed[record.seq] = differs.keys()
            updates[stored.get("outcome") is None, tuple(differs)].append(differs | {"this": record.seq})
            record.stored = row | {"phase": record.phase}
    insert_all(db, packets, [row for _, row in new])
    insert_all(db, labels, label_rows(record for record, _ in new))
    for record, row in new:
        record.stored, row["phase"] = row, record.phase
    for (was_pending, _), rows in updates.items():
        # The conditional update in which a click, the deadline and a withdrawal race.
        if db.execute(_UPDATE_PENDING if was_pending else _UPDATE, rows).rowcount != len(rows):
            raise RuntimeError("a resolved packet can't change")
    return changed


def with_lapsed_lease(db: sa.Connection, now: datetime) -> list[Record]:
    lapsed = db.scalars(_LAPSED, {"now": now}).all()
    return list(by_seq(db, lapsed).values()) if lapsed else []


def overdue(db: sa.Connection, now: datetime) -> Sequence[int]:
    """Return the numbers of the first packets whose deadline has passed, or whose undo window has ended."""
    return db.scalars(_FIRST_OVERDUE, {"now": now}).all()


def held(db: sa.Connection) -> list[Record]:
    return load(db, packets.select().where(packets.c.held_until.is_not(None)).order_by(packets.c.held_until))


def with_votes(db: sa.Connection) -> list[Record]:
    several = load(db, packets.select().where(PENDING, packets.c.approvals > 1))
    return [each for each in several if each.review.votes]


def pending_of_task(db: sa.Connection, key: str | None, task_id: str, limit: int) -> list[Record]:
    """Return a task's pending packets, without inquiries.

    Whether a payment went out matters even after the task is cancelled.
    """
    own = packets.select().where(
        PENDING, packets.c.task_id == task_id, packets.c.key == key, packets.c.about_seq.is_(None)
    )
    return load(db, own.limit(limit))


def waiting_calls_of(db: sa.Connection, asked: Question, *, whole_agent: bool) -> list[Record]:
    """Return the first thousand waiting calls from this question's agent, in its task or in any."""
    own = [packets.c.agent == asked.agent, *([] if whole_agent else [packets.c.task_id == asked.task_id])]
    return load(db, packets.select().where(WAITING, packets.c.tool.is_not(None), *own).limit(1000))


def of_task(db: sa.Connection, key: str | None, task_id: str) -> Iterator[Record]:
    seqs = sorted(
        db.scalars(sa.select(packets.c.seq).where(packets.c.task_id == task_id, packets.c.key == key))
    )
    for start in range(0, len(seqs), 500):
        yield from sorted(by_seq(db, seqs[start : start + 500]).values(), key=lambda record: record.seq)


def pending_after(db: sa.Connection, seq: int, limit: int) -> list[Record]:
    return load(db, packets.select().where(PENDING, packets.c.seq > seq).order_by(packets.c.seq).limit(limit))


@dataclass(frozen=True)
class Scope:
    """Which packets someone may see."""

    routes: Collection[str]
    backed_routes: Collection[str] = ()  # here, only those that the backup was told of
    first_for: str | None = None  # what was handed to this reviewer leads the queue

    def __bool__(self) -> bool:
        return bool(self.routes or self.backed_routes)

    def holds(self, record: Record) -> bool:
        return record.risk.route in self.routes or (
            record.risk.route in self.backed_routes and bool(record.review.backup_at)
        )

    @property
    def parts(self) -> list[sa.ColumnElement[bool]]:
        told = packets.c.backup_at.is_not(None)
        whole = [packets.c.route == route for route in self.routes]
        return whole + [(packets.c.route == route) & told for route in self.backed_routes]


def queue(db: sa.Connection, scope: Scope, limit: int) -> list[Record]:
    """Pending packets in digest order. Each route is read from its index, and the heads are merged."""
    heads = sa.select(*DIGEST_ORDER).where(PENDING).order_by(*DIGEST_ORDER).limit(limit)
    in_order = sorted(tuple(row) for part in scope.parts for row in db.execute(heads.where(part)))
    seqs = [seq for *_, seq in in_order[:limit]]
    found = by_seq(db, seqs)
    return [found[seq] for seq in seqs]


def count_pending(db: sa.Connection, scope: Scope) -> int:
    return sum(db.scalar(sa.select(sa.func.count()).where(PENDING, part)) or 0 for part in scope.parts)


def recently_decided(db: sa.Connection, scope: Scope, limit: int) -> list[Record]:
    """Return the packets that waited for a person, among the last thousand decisions."""
    decided = sa.select(packets.c.seq).where(packets.c.decided_at.is_not(None))
    latest = decided.order_by(packets.c.decided_at.desc()).limit(1000)
    query = packets.select().where(packets.c.seq.in_(latest), packets.c.escalated, sa.or_(*scope.parts))
    return load(db, query.order_by(packets.c.decided_at.desc(), packets.c.seq.desc()).limit(limit))


def waited_since(
    db: sa.Connection, route: str, since: datetime, *wanted: sa.ColumnElement[bool]
) -> list[Record]:
    """Urgent and must-escalate packets that reviewers saw, or should have seen, by then."""
    pressing = (packets.c.rank < 3) & (packets.c.urgent | packets.c.must_escalate)
    waited = (packets.c.shown_at <= since) | (packets.c.due_at <= since)
    query = packets.select().where(WAITING, packets.c.route == route, pressing, waited, *wanted)
    return load(db, query.order_by(*DIGEST_ORDER).limit(500))


Row = Mapping[Any, Any]

# The fields that are columns of the same name. The rest are in `details`.
_ASIDES = (
    "undone",
    "is_follow_up",
    "referral",
    "extensions",
    "followed_by",
    "told",
    "awaits_worker",
    "by_command",
)
_QUESTION = [each.name for each in fields(Question) if each.name != "pruned"]
_REVIEW = [each.name for each in fields(Review) if each.name not in ("edit", "held", *_ASIDES)]
_RISK = ["irreversible", "must_escalate", "route", "approvals"]
_DECISION = [
    "outcome",
    "source",
    "reason",
    "rule",
    "option_key",
    "approved",
    "overridden",
    "seconds_to_decide",
    "config_version",
]
_SAID = ["reason_class", "note", "standing_answer"]

_ALWAYS = ["seq", "id", "revision", "rank", "approved", "resumed", "resumed_revision", "grade"]
_COLUMNS = [*_ALWAYS, *_QUESTION, *_REVIEW, *_RISK, "agent"]
_values = attrgetter(
    *_ALWAYS,
    *(f"question.{name}" for name in _QUESTION),
    *(f"review.{name}" for name in _REVIEW),
    *(f"risk.{name}" for name in _RISK),
    "question.agent",
)
_asides = attrgetter(*_ASIDES)
_question, _risk = itemgetter(*_QUESTION), itemgetter(*_RISK)


def row_of(record: Record) -> dict[str, Any]:
    """Return a record's row, without the columns of a decision or an effect that it doesn't have."""
    row = dict(zip(_COLUMNS, _values(record), strict=True))
    if decision := record.decision:
        row |= {name: getattr(decision, name) for name in _DECISION}
        row |= {"decided_by": list(decision.by), "decided_at": decision.at, "bulk": decision.bulk or None}
        owed = record.unfinished
        row |= {"unfinished": owed and owed.value, "pipeline": owed and record.packet.pipeline}
    if record.effect:
        effect = dict(vars(record.effect))
        row |= {
            "effect_state": effect.pop("state"),
            "lease_until": effect.pop("lease_until"),
            "effect": effect,
        }
    review = record.review
    row["held_until"] = review.held and review.held.until
    has_details = decision or review.edit.number or review.held or any(_asides(review))
    row["details"] = _details(record) if has_details else None
    return row


def _details(record: Record) -> dict[str, Any] | None:
    edit, pruned = record.review.edit, record.question.pruned
    details: dict[str, Any] = {"edits": edit.number or None, "edited_by": edit.by, "params": edit.params}
    details |= {"invalidated_steps": list(edit.invalidated_steps) or None}
    details |= {name: getattr(record.decision, name, None) for name in _SAID}
    details |= {name: getattr(record.review, name) or None for name in _ASIDES}
    if referral := record.review.referral:
        details["referral"] = list(referral)
    if held := record.review.held:
        chosen = vars(held.decision) | {"by": list(held.decision.by), "used_rules": []}
        details["held"] = {"decision": chosen, "as_edited": held.as_edited, "at": held.at.isoformat()}
    # Queries know a pruned packet by this first key.
    marks = {"pruned": pruned.content_key, "action_key": pruned.action_key} if pruned else {}
    return marks | {name: value for name, value in details.items() if value is not None} or None


def record_of(row: Row) -> Record:
    details = row["details"] or {}
    question, review = Question(*_question(row)), Review(**{name: row[name] for name in _REVIEW})
    record = Record(row["seq"], row["id"], row["revision"], question, Risk(frozenset(), *_risk(row)), review)
    record.resumed, record.grade, record.stored = row["resumed"], row["grade"], row
    record.resumed_revision = row["resumed_revision"]
    if details:
        steps = tuple(details.get("invalidated_steps") or ())
        review.edit = Edit(details.get("params"), steps, details.get("edited_by"), details.get("edits", 0))
        question.pruned = (
            Pruned(details["pruned"], details.get("action_key")) if "pruned" in details else None
        )
        review.extensions, review.followed_by = details.get("extensions", 0), details.get("followed_by")
        review.undone, review.is_follow_up = details.get("undone", False), details.get("is_follow_up", False)
        review.told, review.awaits_worker = details.get("told", False), details.get("awaits_worker", False)
        review.by_command = details.get("by_command")
        review.referral = Referral(*details["referral"]) if "referral" in details else None
        if held := details.get("held"):
            stored = held["decision"]
            chosen = Decision(**stored | {"by": tuple(stored["by"]), "reason": Reason(stored["reason"])})
            review.held = Held(
                chosen, held["as_edited"], datetime.fromisoformat(held["at"]), row["held_until"]
            )
    if row["outcome"] is not None:
        known: dict[str, Any] = {name: details.get(name) for name in _SAID}
        known |= {name: row[name] for name in _DECISION} | {"reason": Reason(row["reason"])}
        by, bulk = tuple(row["decided_by"] or ()), bool(row["bulk"])
        record.decision = RecordedDecision(**known, by=by, at=row["decided_at"], bulk=bulk)
    if row["effect_state"]:
        record.effect = Ledger(Phase(row["effect_state"]), row["lease_until"], **(row["effect"] or {}))
    return record
