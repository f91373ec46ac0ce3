"""From the outbox to Slack: look for an earlier attempt, send, record."""

import logging
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.web import SlackResponse

from asklater.blocks.frame import LEAST_ROOM, ROOM, Frame
from asklater.blocks.kit import Json
from asklater.blocks.posts import draw_post
from asklater.bot.delivery.refusals import Draft
from asklater.bot.slack import ADVICE, BAD_TOKEN, FAULTS, TIMEOUT_SECONDS, Failure
from asklater.domain.posts import is_direct
from asklater.service.context import Context
from asklater.service.notify import slack_messages
from asklater.service.notify.slack_messages import Claim

log = logging.getLogger(__name__)

_EVENT_TYPE = "asklater_message"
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


def deliver(context: Context, client: WebClient, claim: Claim) -> None:
    message = claim.message
    in_doubt = message.attempted_at is not None
    try:
        if in_doubt:
            try:
                if ts := _find(client, claim):
                    slack_messages.record_sent(
                        context, claim, claim.channel_id or message.channel, ts, drawn=None
                    )
                    return
                in_doubt = False
            except SlackApiError as error:
                if (failure := Failure.of(error)).code not in _UNSEARCHABLE:
                    raise
                log.warning(
                    "Can't check %s for an earlier post, so one may repeat: %s",
                    message.channel,
                    failure,
                    exc_info=True,
                )
            if slack_messages.start_over(context, claim):
                return
        try:
            _send(context, client, claim, claim.thread_ts)
        except SlackApiError as error:
            if Failure.of(error).code not in _TAKES_NO_REPLIES:
                raise
            _send(context, client, claim, None)
    except FAULTS as error:
        _record_failure(context, claim, Failure.of(error), in_doubt)


def _send(context: Context, client: WebClient, claim: Claim, thread_ts: str | None) -> None:
    message, first_time = claim.message, claim.message.ts is None
    post = slack_messages.read_post(context, claim)
    # In a direct message, naming a third person notifies nobody.
    quiet = first_time and not is_direct(message.channel)
    plain = slack_messages.plain_cards(context, claim)
    frame = Frame(context.config, claim.at, room=message.room or ROOM, quiet=quiet, plain=plain)
    drawing = draw_post(post, frame, first_time=first_time)
    if overflow := post.cards[len(drawing.shown) :]:
        slack_messages.move_to_thread(context, claim, overflow)

    def call(blocks: list[Json]) -> SlackResponse | None:
        if not slack_messages.still_holds(context, claim, _LONGEST_CALL):
            return None
        if not first_time:
            return client.chat_update(
                channel=message.channel_id, ts=message.ts, text=drawing.text, blocks=blocks
            )
        return client.chat_postMessage(
            channel=claim.channel_id or message.channel,
            thread_ts=thread_ts,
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
        slack_messages.keep_plain(context, claim, draft.plain - plain)
    if reply is not None:
        names_left_out = quiet and any(
            each.decided_by or each.votes or each.assignee for each in drawing.shown
        )
        shown = draft.shown(drawing.shown)
        slack_messages.record_sent(
            context, claim, reply["channel"], reply["ts"], shown, redraw=names_left_out
        )


def _find(client: WebClient, claim: Claim) -> str | None:
    """Slack has no idempotency key, so a post whose reply was lost is known by its metadata."""
    for posted in _posted_since(client, claim):
        if posted.get("metadata", {}).get("event_payload", {}).get("token") == claim.message.token:
            return str(posted["ts"])
    return None


def _posted_since(client: WebClient, claim: Claim) -> Iterator[dict[str, Any]]:
    query: dict[str, Any] = {
        "channel": claim.channel_id or claim.message.channel,
        "oldest": f"{(claim.message.attempted_at - _CLOCK_SKEW).timestamp():.6f}",
        "include_all_metadata": True,
        "limit": 200,
    }
    if claim.thread_ts:
        try:
            for page in client.conversations_replies(ts=claim.thread_ts, **query):
                yield from page["messages"]
        except SlackApiError as error:
            if Failure.of(error).code != "thread_not_found":
                raise
    # A reply lands in the channel when its thread is deleted or takes no replies.
    for page in client.conversations_history(**query):
        yield from page["messages"]


def _record_failure(context: Context, claim: Claim, failure: Failure, in_doubt: bool) -> None:
    message, room = claim.message, claim.message.room or ROOM
    if message.ts and failure.code in _NOT_EDITABLE:
        log.info("A message in %s can no longer be updated: %s", message.channel, failure)
        slack_messages.record_gone(context, claim, failure.code)
    elif claim.thread_ts and not message.ts and failure.code == "thread_not_found":
        slack_messages.leave_thread(context, claim)
    elif failure.code in _TOO_BIG and room > LEAST_ROOM:
        slack_messages.record_failure(
            context, claim, None, timedelta(), may_have_arrived=False, room=room // 2
        )
    elif is_direct(message.channel) and not message.ts and _is_final(failure):
        log.warning("Slack takes no direct message for %s: %s", message.channel, failure)
        slack_messages.leave_direct(context, claim)
    else:
        # The first pause also lets a post that Slack is still working on appear in the history.
        longest = 60 if failure.code in ADVICE else 30
        seconds = failure.retry_after or min(2 * 2 ** min(message.failures, 6), longest)
        log.warning(
            "Slack didn't take a message for %s; retrying in %d s: %s",
            *(message.channel, seconds, failure),
            exc_info=not failure.retry_after,
        )
        slack_messages.record_failure(
            context,
            claim,
            None if failure.retry_after else str(failure),
            timedelta(seconds=seconds),
            may_have_arrived=in_doubt or failure.may_have_worked,
            # Later pages wait for this one, unless the fault is in its own content.
            blocks_others=bool(failure.retry_after) or not (message.ts or failure.code in _TOO_BIG),
        )


def _is_final(failure: Failure) -> bool:
    return not (failure.may_have_worked or failure.retry_after or failure.code in BAD_TOKEN)
