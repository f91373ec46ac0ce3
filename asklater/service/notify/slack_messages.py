"""The life of a Slack message in the database: claimed, split, then sent or failed."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.domain.answers import is_routine
from asklater.domain.posts import Kind, Post, is_direct
from asklater.domain.record import Record
from asklater.service.context import Context
from asklater.service.notify import audience, digest_slots
from asklater.service.review.resolution import mark_shown
from asklater.storage import doubts, facts, messages, sending
from asklater.storage.messages import Message

# Digests are opened once a second.
_TIME_TO_MERGE = timedelta(seconds=2)


@dataclass(frozen=True)
class Claim:
    """The right to send one message. `message` is its row from before the claim."""

    message: Message
    holder: str
    at: datetime
    thread_ts: str | None
    channel_id: str | None


def claim_next(context: Context) -> Claim | None:
    with context.database.read() as db:
        if not sending.any_waiting(db) or sending.next_message(db, context.clock()) is None:
            return None
    with context.database.write() as db:
        now = context.clock()
        while message := sending.next_message(db, now):
            if message.ts or message.attempted_at or _still_worth_posting(db, message, now):
                break
            messages.give_up(db, message.seq)
            messages.refresh_digests_of(db, [message], now)
        if message is None:
            return None
        holder = uuid.uuid4().hex
        # Noted before the call, so that whoever comes after a crash looks for the post first.
        attempted_at = None if message.ts else message.attempted_at or now
        messages.change(
            db, message.seq, holder=holder, held_until=now + sending.LEASE, attempted_at=attempted_at
        )
        sending.pass_gate(db, sending.gate_of(message), now)
        parent = messages.get(db, message.parent_seq) if message.parent_seq else None
        named = message.channel.startswith("#")
        channel_id = facts.get(db, facts.id_of(message.channel)) if named else message.channel
        return Claim(message, holder, now, parent.ts if parent else None, message.channel_id or channel_id)


def _still_worth_posting(db: sa.Connection, message: Message, now: datetime) -> bool:
    post = messages.post_of(db, message)
    if message.kind == Kind.DIGEST:
        return bool(post.left or post.report or post.spot_checks)
    return message.kind == Kind.SPRINT or any(each.pending and each.expires_at > now for each in post.cards)


def start_over(context: Context, claim: Claim) -> bool:
    """An earlier attempt never arrived. Let go if the channel has changed, or a newer digest is owed."""
    message, config = claim.message, context.config
    route = config.route(message.route)
    if message.parent_seq or is_direct(message.channel):
        return False
    with context.database.write() as db:
        now = context.clock()
        outdated = message.kind == Kind.DIGEST and (
            route in digest_slots.owed(db, config, now) or facts.get(db, facts.DIGEST_REQUEST)
        )
        if not (outdated or route.channel_for(message.kind) != message.channel):
            return False
        if messages.get(db, message.seq).holder == claim.holder:
            messages.change(db, message.seq, holder=None, attempted_at=None, held_until=now + _TIME_TO_MERGE)
            sending.move_unposted(db, message.route, route)
        return True


def read_post(context: Context, claim: Claim) -> Post:
    with context.database.read() as db:
        return messages.post_of(db, claim.message)


def plain_cards(context: Context, claim: Claim) -> set[int]:
    with context.database.read() as db:
        return messages.plain_cards(db, claim.message.seq)


def keep_plain(context: Context, claim: Claim, packet_seqs: Collection[int]) -> None:
    """Slack would refuse these cards' rich text again in every update."""
    if packet_seqs:
        with context.database.write() as db:
            messages.make_plain(db, claim.message.seq, packet_seqs)


def move_to_thread(context: Context, claim: Claim, overflow: Sequence[Record]) -> None:
    """Cards that don't fit become a further message, which is split in its turn."""
    message, seqs = claim.message, [record.seq for record in overflow]
    with context.database.write() as db:
        current = messages.get(db, message.seq)
        if current.holder != claim.holder:
            return
        messages.remove_cards(db, message.seq, seqs)
        if following := messages.untried_page(db, current.parent_seq or message.seq, after=message.seq):
            messages.add_cards(db, following, seqs, in_front=True)
            return
        messages.create(
            db,
            Kind.PAGE,
            context.config.route(message.route),
            claim.at,
            seqs,
            channel=message.channel,
            digest_seq=message.digest_seq,
            parent_seq=current.parent_seq or message.seq,
            priority=message.priority + (message.kind == Kind.DIGEST),
            room=message.room,
        )


def still_holds(context: Context, claim: Claim, longest_call: timedelta) -> bool:
    """A post is then held for its whole call, since renewals can fail and no search finds it yet."""
    if claim.message.ts:
        with context.database.read() as db:
            return bool(messages.get(db, claim.message.seq).holder == claim.holder)
    with context.database.write() as db:
        sending.hold_until(db, [claim.holder], context.clock() + longest_call)
        return bool(messages.get(db, claim.message.seq).holder == claim.holder)


def record_sent(
    context: Context,
    claim: Claim,
    channel_id: str,
    ts: str,
    drawn: Sequence[Record] | None,
    redraw: bool = False,
) -> None:
    """`drawn` is None for a post that was found afterwards: what it shows is unknown, so it is redrawn."""
    # Slack may have stalled past a deadline, so cards count as shown from its reply.
    message, replied_at = claim.message, context.clock()
    with context.database.write() as db:
        current = messages.get(db, message.seq)
        messages.change(db, message.seq, channel_id=channel_id, ts=current.ts or ts, attempted_at=None)
        if current.holder == claim.holder:
            up_to_date = drawn is not None and not redraw and current.version == message.version
            due_at = None if up_to_date else current.due_at
            messages.change(
                db, message.seq, due_at=due_at, holder=None, held_until=None, failures=0, error=None
            )
        else:
            # The lease ran out, so this may have overwritten a newer drawing.
            messages.refresh(db, [message.seq], claim.at)
        if claim.channel_id != channel_id:
            facts.put(db, facts.id_of(message.channel), channel_id)
        if current.ts is None and (drawn is None or any(map(is_routine, drawn))):
            messages.refresh_digests_of(db, [message], claim.at)
        if drawn and audience.shows_its_cards(db, context.config, current):
            mark_shown(db, drawn, replied_at)


def record_failure(
    context: Context,
    claim: Claim,
    error: str | None,
    pause: timedelta,
    *,
    may_have_arrived: bool,
    blocks_others: bool = False,
    room: int | None = None,
) -> None:
    message, now = claim.message, context.clock()
    with context.database.write() as db:
        current = messages.get(db, message.seq)
        if current.holder != claim.holder:
            return
        messages.change(
            db,
            message.seq,
            holder=None,
            held_until=now + pause,
            failures=message.failures + 1,
            error=error,
            attempted_at=current.attempted_at if may_have_arrived else None,
            room=room or message.room,
        )
        if blocks_others:
            sending.close_gate(db, sending.gate_of(message), now + pause)


def record_gone(context: Context, claim: Claim, error: str) -> None:
    with context.database.write() as db:
        messages.give_up(db, claim.message.seq, error)


def leave_thread(context: Context, claim: Claim) -> None:
    """The message that this one replies to is gone, so it starts a thread of its own."""
    with context.database.write() as db:
        if messages.get(db, claim.message.seq).holder == claim.holder:
            messages.change(db, claim.message.seq, holder=None, held_until=None, attempted_at=None)
            messages.give_up(db, claim.message.parent_seq, doubts.DELETED)


def leave_direct(context: Context, claim: Claim) -> None:
    """Slack refuses this direct message. Only a hand-over has no copy in the channel, so it goes there."""
    message = claim.message
    with context.database.write() as db:
        if messages.get(db, message.seq).holder != claim.holder:
            return
        if message.kind != Kind.HANDOVER:
            messages.give_up(db, message.seq)
            return
        channel, [record] = context.config.route(message.route).channel, messages.post_of(db, message).cards
        thread = messages.thread_of_newest_copy(db, record.seq, channel)
        messages.change(
            db,
            message.seq,
            channel=channel,
            parent_seq=thread,
            holder=None,
            held_until=None,
            attempted_at=None,
        )


def renew(context: Context, claims: Sequence[Claim]) -> None:
    """Keep hold of messages for which Slack is slow to answer."""
    now = context.clock()
    if slow := [claim.holder for claim in claims if now - claim.at > sending.LEASE / 6]:
        with context.database.write() as db:
            sending.hold_until(db, slow, now + sending.LEASE)


def take_turn(context: Context, chore: str, every: timedelta) -> bool:
    """For a call that any process may make, and that all together may make only so often."""
    with context.database.read() as db:
        if not sending.is_open(db, chore, context.clock()):
            return False
    with context.database.write() as db:
        if is_open := sending.is_open(db, chore, now := context.clock()):
            sending.close_gate(db, chore, now + every)
        return is_open


def put_off(context: Context, chore: str, pause: timedelta) -> None:
    with context.database.write() as db:
        sending.close_gate(db, chore, context.clock() + pause)
