"""Phases and their transitions, reasons, calls' identities, an index of labels, and older rows completed."""

import json
import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
JSON = sa.JSON(none_as_null=True)

_MOVES = {
    "waiting": "chosen closed approved",
    "chosen": "waiting closed approved",
    "approved": "executing stale committed failed",
    "executing": "committed failed reconciling escalated approved stale",
    "reconciling": "committed executing escalated failed approved stale",
    "escalated": "committed approved failed stale",
    "stale": "committed failed",
    "failed": "committed",
}
_PHASE = (
    "CASE WHEN outcome IS NULL AND (approved OR effect_state IS NOT NULL) THEN NULL "
    "WHEN outcome IS NULL THEN CASE WHEN held_until IS NULL THEN 'waiting' ELSE 'chosen' END "
    "WHEN held_until IS NOT NULL THEN NULL "
    "WHEN approved OR outcome = 'unasked' THEN coalesce(effect_state, 'approved') "
    "WHEN effect_state IS NULL THEN 'closed' END"
)
# How each reason's sentence began.
_REASONS = {
    "chosen in ": "chosen",
    "rejected in ": "rejected",
    "written in ": "written",
    "accepted in bulk": "in_bulk",
    "never_escalate: ": "never_escalate",
    "standing answer ": "standing_answer",
    "rejected before": "rejected_before",
    "quotas: ": "over_quota",
    "over_budget_fallback: ": "over_budget",
    "over budget, and ": "over_budget_and_risky",
    "default_action: ": "default_action",
    "irreversible": "irreversible",
    "low confidence": "low_confidence",
    "must_escalate": "must_escalate",
    "never shown": "never_shown",
    "its deadline fell": "outage",
    "a click on it": "lost_click",
    "its every card": "deleted",
    "the database may have": "restored",
    "its stored copy": "unreadable",
    "a choice on it": "undone",
    "it was paused": "paused",
    "the agent wanted no review": "unasked",
    "task cancelled": "task_cancelled",
    "withdrawn by the agent": "withdrawn_by_agent",
    "withdrawn by the operator": "withdrawn_by_operator",
    "the worker reported": "outcome_reported",
}
_GATED_ID = re.compile(r"((.+)-[0-9a-f]{32}(?:\.[0-9a-f]{32})?)-[0-9]+(?:\+[0-9a-f]{12})*", re.DOTALL)

_NAMES = "seq id tool rule reason identity body held_until assignee outcome"
packets = sa.table("packets", *map(sa.column, _NAMES.split()), sa.column("details", JSON))
messages = sa.table("messages", sa.column("seq"), sa.column("kind"), sa.column("content", JSON))
cards = sa.table("cards", sa.column("message_seq"), sa.column("packet_seq"))
_UPDATE = packets.update().where(packets.c.seq == sa.bindparam("this"))


def upgrade() -> None:
    _add_reasons()
    _add_identities()
    _index_labels()
    _complete_older_rows()
    _add_phases()


def _add_phases() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    phases = ", ".join(map(repr, [*_MOVES, "closed", "committed"]))
    op.execute(
        f"ALTER TABLE packets ADD COLUMN phase TEXT GENERATED ALWAYS AS ({_PHASE}) "
        f"{'VIRTUAL' if is_sqlite else 'STORED'} "
        f"CONSTRAINT in_a_phase CHECK (coalesce(phase, '') IN ({phases}))"
    )
    transitions = op.create_table(
        "transitions", *(sa.Column(name, sa.Text(), primary_key=True) for name in ("source", "target"))
    )
    moves = [{"source": source, "target": each} for source, to in _MOVES.items() for each in to.split()]
    op.bulk_insert(transitions, moves)
    is_unlisted = "NOT EXISTS (SELECT 1 FROM transitions WHERE source = OLD.phase AND target = NEW.phase)"
    trigger = "CREATE TRIGGER packets_follow_transitions AFTER UPDATE ON packets FOR EACH ROW"
    refusal = "'no transition leads to that phase'"
    if is_sqlite:
        op.execute(
            f"{trigger} WHEN OLD.phase <> NEW.phase AND {is_unlisted} "
            f"BEGIN SELECT RAISE(ABORT, {refusal}); END"
        )
    else:
        op.execute(
            "CREATE FUNCTION check_transition() RETURNS trigger LANGUAGE plpgsql "
            "SET search_path FROM CURRENT "
            f"AS $$ BEGIN IF {is_unlisted} THEN RAISE check_violation USING MESSAGE = {refusal}; END IF; "
            "RETURN NULL; END $$"
        )
        op.execute(f"{trigger} WHEN (OLD.phase <> NEW.phase) EXECUTE FUNCTION check_transition()")


def _add_reasons() -> None:
    db, rule = op.get_bind(), packets.c.rule
    op.add_column("packets", sa.Column("reason", sa.Text()))
    known = [(sa.func.substr(rule, 1, len(start)) == start, name) for start, name in _REASONS.items()]
    db.execute(
        packets.update().where(packets.c.outcome.is_not(None)).values(reason=sa.case(*known, else_="other"))
    )
    for page in _pages(packets.c.held_until.is_not(None), packets.c.details):
        for seq, details in page:
            words = (choice := details["held"]["decision"]).pop("rule")
            start = next((each for each in _REASONS if words.startswith(each)), "")
            choice |= {"reason": _REASONS.get(start, "other"), "detail": words.removeprefix(start)}
            db.execute(_UPDATE, {"this": seq, "details": details})


def _add_identities() -> None:
    """A guard's or a gate's id was its identity and a number."""
    op.add_column("packets", sa.Column("identity", sa.Text()))
    for page in _pages(packets.c.tool.is_not(None), packets.c.id, packets.c.tool):
        rows = [
            {"this": seq, "identity": found[1]}
            for seq, packet_id, tool in page
            if (found := _GATED_ID.fullmatch(packet_id))
            and found[2] in (tool[:100], re.sub(r"[^\w.-]", "_", tool[:100], flags=re.ASCII))
        ]
        if rows:
            op.get_bind().execute(_UPDATE, rows)
    for name, columns, where in (
        ("packets_by_identity", ["identity", "seq"], "identity IS NOT NULL"),
        ("runs_by_identity", ["identity"], "identity IS NOT NULL AND effect_state = 'committed'"),
    ):
        op.create_index(
            name, "packets", columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where)
        )


def _index_labels() -> None:
    labels = op.create_table(
        "labels",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("value", sa.Text(), primary_key=True),
        sa.Column("packet_seq", SERIAL, primary_key=True),
    )
    for page in _pages(packets.c.body.contains("labels"), packets.c.body):
        rows = [
            {"name": name, "value": value, "packet_seq": seq}
            for seq, body in page
            for name, value in _labels_in(body).items()
        ]
        if rows:
            op.get_bind().execute(labels.insert(), rows)


def _labels_in(body: str) -> dict[str, str]:
    try:
        given = dict(json.loads(body)["labels"].items())
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
    fit = (
        0 < len(name) <= 64 and isinstance(value, str) and len(value) <= 200 for name, value in given.items()
    )
    return given if len(given) <= 16 and all(fit) else {}


def _complete_older_rows() -> None:
    """Give rows from schema 0001 what later code writes: a last packet, a referral and a revision."""
    db = op.get_bind()
    newest = sa.select(sa.func.max(cards.c.packet_seq))
    last = 0
    for seq, kind, content in db.execute(messages.select().order_by(messages.c.seq)).all():
        if kind in ("digest", "page"):
            last = max(last, db.scalar(newest.where(cards.c.message_seq == seq)) or 0)
        if kind == "digest" and "last_packet" not in content:
            own = sa.text("SELECT seq FROM messages WHERE parent_seq = :seq").bindparams(seq=seq)
            in_thread = db.scalar(newest.where(cards.c.message_seq.in_(own.columns(sa.column("seq")))))
            content["last_packet"] = max(last, in_thread or 0)
            db.execute(messages.update().where(messages.c.seq == seq).values(content=content))
    handed = sa.select(packets.c.seq, packets.c.details, messages.c.content).where(
        packets.c.outcome.is_(None),
        packets.c.seq == cards.c.packet_seq,
        cards.c.message_seq == messages.c.seq,
        messages.c.kind == "handover",
    )
    for seq, details, content in db.execute(handed.order_by(messages.c.seq)).all():
        if "referral" not in (details or {}):
            referral = {"referral": [content["by"], content["note"]]}
            db.execute(_UPDATE, {"this": seq, "details": (details or {}) | referral})
    # Such a report named no revision, so it counts only where the revision can't have been raised since.
    op.execute(
        "UPDATE packets SET resumed_revision = revision WHERE resumed_revision IS NULL "
        "AND effect_state IS NULL AND resumed IN ('ok', 'after_errors') AND NOT EXISTS "
        "(SELECT 1 FROM audit WHERE packet_seq = packets.seq AND event = 'redelivered')"
    )
    # The next start files every waiting packet again, in case one is on a route that has left the config.
    op.execute(
        "INSERT INTO facts (name, value) SELECT 'refiling', 'true' WHERE EXISTS "
        "(SELECT 1 FROM packets WHERE outcome IS NULL) ON CONFLICT DO NOTHING"
    )


def _pages(which: sa.ColumnElement[bool], *columns: Any) -> Iterator[Any]:
    query, last = sa.select(packets.c.seq, *columns).where(which).order_by(packets.c.seq).limit(500), 0
    while page := op.get_bind().execute(query.where(packets.c.seq > last)).all():
        yield page
        last = page[-1].seq
