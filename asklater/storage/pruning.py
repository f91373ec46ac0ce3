"""Which rows are old and finished with."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.effects import UNDER_WAY, UNRESOLVED, EffectState, Resumed
from asklater.domain.history import ACTIVE
from asklater.domain.unfinished import Unfinished
from asklater.storage import outbox
from asklater.storage.records import PENDING, PRUNED
from asklater.storage.tables import audit, cards, digests, feed, messages, packets, standing_answers, workers

Condition = sa.ColumnElement[bool]


def old_packets(cutoff: datetime) -> Condition:
    return ~PENDING & (packets.c.decided_at < cutoff) & ~PRUNED


def needed_packets(cutoff: datetime, approvals_since: datetime, now: datetime) -> Condition:
    """An inquiry is pending only while its action is escalated, so that keeps the action too."""
    state = sa.func.coalesce(packets.c.effect_state, EffectState.APPROVED.value)
    active = (standing_answers.c.state == ACTIVE) & (standing_answers.c.expires_at > now)
    return sa.or_(
        state.in_([*UNDER_WAY, *UNRESOLVED]),
        packets.c.approved & (state == EffectState.APPROVED.value) & _has_event_since(approvals_since),
        sa.func.coalesce(packets.c.resumed, "").in_([Resumed.DEAD_LETTER, Resumed.RETRYING]),
        packets.c.seq.in_(sa.select(standing_answers.c.example_seq).where(active)),
        packets.c.seq.in_(outbox.subjects(outbox.REDIS)),
        untaken(),
        _has_event_since(cutoff),
    )


def untaken() -> Condition:
    """Decisions that a worker or a webhook is still owed."""
    has_a_worker = sa.exists().where(workers.c.key == feed.c.key, workers.c.pipeline == feed.c.pipeline)
    owed = (feed.c.due_at.is_not(None) & has_a_worker) | feed.c.notify_at.is_not(None)
    awaits_one = sa.func.coalesce(packets.c.unfinished, "") == Unfinished.NO_WORKER.value
    return awaits_one | packets.c.id.in_(sa.select(feed.c.packet_id).where(owed))


def _has_event_since(moment: datetime) -> Condition:
    return sa.exists().where(audit.c.packet_seq == packets.c.seq, audit.c.at >= moment).correlate(packets)


def finished_threads(cutoff: datetime, finished_packet: Condition) -> Condition:
    """First messages. A thread goes whole, since its first message counts the cards of the others."""
    part = messages.alias()
    is_part = (part.c.seq == messages.c.seq) | (part.c.parent_seq == messages.c.seq)
    live_card = sa.exists().where(
        cards.c.message_seq == part.c.seq, packets.c.seq == cards.c.packet_seq, ~finished_packet
    )
    is_live = (
        (part.c.created_at >= cutoff)
        | part.c.seq.in_(outbox.subjects(outbox.SLACK))
        | live_card.correlate(part)
    )
    return messages.c.parent_seq.is_(None) & ~sa.exists().where(is_part, is_live).correlate(messages)


def delete_threads(db: sa.Connection, roots: Sequence[int]) -> None:
    whole = messages.c.seq.in_(roots) | messages.c.parent_seq.in_(roots)
    db.execute(cards.delete().where(cards.c.message_seq.in_(sa.select(messages.c.seq).where(whole))))
    db.execute(messages.delete().where(whole))


def finished_digests(db: sa.Connection, cutoff: datetime) -> Condition:
    """A route's latest says which slot is owed, and expiry asks which ones a pending packet has missed."""
    oldest_pending = db.scalar(sa.select(sa.func.min(packets.c.raised_at)).where(PENDING)) or cutoff
    latest = db.scalars(sa.select(sa.func.max(digests.c.seq)).group_by(digests.c.route)).all()
    return (digests.c.opened_at < min(cutoff, oldest_pending)) & digests.c.seq.not_in(latest)
