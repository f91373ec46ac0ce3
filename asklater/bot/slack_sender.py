"""The sender from the outbox to Slack: look for an earlier attempt, draw, send and record."""

import logging
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.web import SlackResponse

from asklater.blocks.frame import LEAST_ROOM, ROOM, Frame
from asklater.blocks.kit import Json
from asklater.blocks.posts import draw_post
from asklater.bot.controls import MENU
from asklater.bot.private_replies import Draft
from asklater.bot.slack import ADVICE, BAD_TOKEN, FAULTS, TIMEOUT_SECONDS, Failure
from asklater.domain.posts import is_direct
from asklater.service.notify import slack_messages
from asklater.service.notify.dispatcher import Claim, Retry, Sender, Sent
from asklater.service.notify.slack_messages import Outgoing
from asklater.service.reviewers import mentioned
from asklater.service.transaction import Context, Transaction
from asklater.service.views import view_of_post
from asklater.storage import lost_answers, messages, outbox, rate_limits
from asklater.storage.messages import Message

log = logging.getLogger(__name__)

_EVENT_TYPE = "asklater_message"
# Digests are opened once a second.
_TIME_TO_MERGE = timedelta(seconds=2)
_CLOCK_SKEW = timedelta(minutes=1)
_LONGEST_CALL = timedelta(seconds=TIMEOUT_SECONDS + 2)
_TOO_BIG = ("msg_blocks_too_long", "msg_too_long", "invalid_blocks")
_NOT_EDITABLE = ("message_not_found", "cant_update_message", "edit_window_closed", "is_inactive")
_TAKES_NO_REPLIES = (
    "cannot_reply_to_message",
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
)
# With these the history may never be read, and a repeated page is better than none.
_UNSEARCHABLE = ("missing_scope", "channel_not_found", "not_in_channel")


class SlackSender(Sender[Outgoing]):
    destination, activity = outbox.SLACK, "Sending to Slack"
    # Short, so that a dead process's work resumes soon. A live one renews it while Slack is slow.
    lease = timedelta(seconds=6)
    # Several, so that one slow channel holds up no other.
    most_in_flight = 8

    def __init__(self, context: Context, client: WebClient, can_hear_clicks: Callable[[], bool]) -> None:
        self._context, self._client, self._can_hear_clicks = context, client, can_hear_clicks

    def pick(self, db: sa.Connection, now: datetime) -> list[outbox.Owed]:
        # Buttons are no use until their clicks can arrive.
        return slack_messages.pick(db, now) if self._can_hear_clicks() else []

    def prepare(self, tx: Transaction, owed: list[outbox.Owed]) -> Outgoing | None:
        return slack_messages.prepare(tx, owed[0].subject)

    def send(self, payload: Outgoing, claim: Claim) -> Sent | Retry:
        message = payload.message
        in_doubt = message.attempted_at is not None
        try:
            if in_doubt:
                try:
                    if ts := self._find(payload):
                        channel = payload.channel_id or message.channel
                        return Sent(
                            lambda tx: slack_messages.record_sent(tx, payload, channel, ts, drawn=None)
                        )
                    in_doubt = False
                except SlackApiError as error:
                    if (failure := Failure.of(error)).code not in _UNSEARCHABLE:
                        raise
                    log.warning(
                        "Can't check %s for an earlier post, so one may repeat: %s", message.channel, failure
                    )
                with self._context.reading() as tx:
                    if slack_messages.is_superseded(tx, message):
                        return Retry(_TIME_TO_MERGE, then=lambda tx: slack_messages.start_over(tx, message))
            try:
                return self._call(payload, claim)
            except SlackApiError as error:
                if Failure.of(error).code not in _TAKES_NO_REPLIES:
                    raise
                return self._call(payload._replace(thread_ts=None), claim)
        except FAULTS as error:
            return _after_failure(payload, claim, Failure.of(error), in_doubt)

    def _call(self, outgoing: Outgoing, claim: Claim) -> Sent | Retry:
        context, message, first_time = self._context, outgoing.message, outgoing.message.ts is None
        with context.reading() as tx:
            post, plain = view_of_post(tx, message), messages.plain_cards(tx.db, message.seq)
            to = mentioned(tx.db, context.config, message, claim.at)
        # In a direct message, naming a third person notifies nobody.
        quiet = first_time and not is_direct(message.channel)
        frame = Frame(
            context.config, claim.at, MENU, room=message.room or ROOM, quiet=quiet, to=to, plain=plain
        )
        drawing = draw_post(post, frame, first_time=first_time)
        if overflow := post.cards[len(drawing.shown) :]:
            with context.transaction(claim.at) as tx:
                if claim.is_held(tx.db):
                    slack_messages.move_to_thread(tx, message, overflow)

        def call(blocks: list[Json]) -> SlackResponse | None:
            if not self._still_holds(message, claim):
                return None
            if not first_time:
                return self._client.chat_update(
                    channel=message.channel_id, ts=message.ts, text=drawing.text, blocks=blocks
                )
            # A person's id outlasts their conversation's, which changes with the app.
            to_a_person = is_direct(message.channel) and not outgoing.thread_ts
            return self._client.chat_postMessage(
                channel=message.channel if to_a_person else outgoing.channel_id or message.channel,
                thread_ts=outgoing.thread_ts,
                metadata={"event_type": _EVENT_TYPE, "event_payload": {"token": message.token}},
                unfurl_links=False,
                unfurl_media=False,
                text=drawing.text,
                blocks=blocks,
            )

        draft = Draft(drawing.blocks)
        try:
            reply = draft.send(call)
        finally:
            if refused := draft.plain - plain:  # as they would be again in every update
                with context.database.write() as db:
                    messages.make_plain(db, message.seq, refused)
        if reply is None:
            return Retry(timedelta())
        named = (
            (each.decision and each.decision.by) or each.review.votes or each.review.assignee
            for each in drawing.shown
        )
        posted = reply["channel"], reply["ts"], draft.shown(drawing.shown)
        redraw = quiet and (any(named) or any(each.is_by_a_member for each in post.pauses))
        return Sent(lambda tx: slack_messages.record_sent(tx, outgoing, *posted, redraw))

    def _still_holds(self, message: Message, claim: Claim) -> bool:
        """Whether the claim is still held.

        A post is then held for its whole call, since renewals can fail and no search finds it yet.
        """
        database = self._context.database
        with database.read() if message.ts else database.write() as db:
            if (is_held := claim.is_held(db)) and not message.ts:
                outbox.hold_until(
                    db, outbox.about(self.destination, message.seq), self._context.clock() + _LONGEST_CALL
                )
            return is_held

    def _find(self, outgoing: Outgoing) -> str | None:
        """Find a post whose reply was lost by its metadata, since Slack has no idempotency key."""
        for posted in self._posted_since(outgoing):
            if posted.get("metadata", {}).get("event_payload", {}).get("token") == outgoing.message.token:
                return str(posted["ts"])
        return None

    def _posted_since(self, outgoing: Outgoing) -> Iterator[dict[str, Any]]:
        query: dict[str, Any] = {
            "channel": outgoing.channel_id or outgoing.message.channel,
            "oldest": f"{(outgoing.message.attempted_at - _CLOCK_SKEW).timestamp():.6f}",
            "include_all_metadata": True,
            "limit": 200,
        }
        if outgoing.thread_ts:
            try:
                for page in self._client.conversations_replies(ts=outgoing.thread_ts, **query):
                    yield from page["messages"]
            except SlackApiError as error:
                if Failure.of(error).code != "thread_not_found":
                    raise
        # A reply lands in the channel when its thread is deleted or takes no replies.
        for page in self._client.conversations_history(**query):
            yield from page["messages"]


def _after_failure(outgoing: Outgoing, claim: Claim, failure: Failure, in_doubt: bool) -> Sent | Retry:
    message, room = outgoing.message, outgoing.message.room or ROOM

    def at_once(mend: Callable[[Transaction], object]) -> Retry:
        def then(tx: Transaction) -> None:
            messages.change(tx.db, message.seq, attempted_at=None)
            mend(tx)

        return Retry(timedelta(), then=then)

    if message.ts and failure.code in _NOT_EDITABLE:
        log.info("A message in %s can no longer be updated: %s", message.channel, failure)
        return Sent(lambda tx: messages.give_up(tx.db, message.seq, failure.code))
    if outgoing.thread_ts and not message.ts and failure.code == "thread_not_found":
        # The message that this one replies to is gone, so it starts a thread of its own.
        return at_once(lambda tx: messages.give_up(tx.db, message.parent_seq, lost_answers.DELETED))
    if failure.code in _TOO_BIG and room > LEAST_ROOM:
        return at_once(lambda tx: messages.change(tx.db, message.seq, room=room // 2))
    is_final = not (failure.may_have_worked or failure.retry_after or failure.code in BAD_TOKEN)
    if is_direct(message.channel) and not message.ts and is_final:
        log.warning("Slack takes no direct message for %s: %s", message.channel, failure)
        return at_once(lambda tx: slack_messages.leave_direct(tx, message, str(failure)))
    # The first pause also lets a post that Slack is still working on appear in the history.
    longest = 60 if failure.code in ADVICE else 30
    pause = timedelta(seconds=failure.retry_after or min(2 * 2 ** min(claim.owed[0].failures, 6), longest))
    log.warning(
        "Slack didn't take a message for %s; retrying in %d s: %s",
        *(message.channel, pause.total_seconds(), failure),
        exc_info=not failure.retry_after,
    )

    def put_off(tx: Transaction) -> None:
        if not (in_doubt or failure.may_have_worked):
            messages.change(tx.db, message.seq, attempted_at=None)
        # Later pages wait for this one, unless the fault is in its own content.
        if failure.retry_after or not (message.ts or failure.code in _TOO_BIG):
            rate_limits.close(tx.db, slack_messages.gate_of(message), tx.now + pause)

    return Retry(pause, None if failure.retry_after else str(failure), put_off)
