"""Calls that nobody is waiting for. All processes share Slack's rate for them, and its Retry-After."""

from collections.abc import Callable
from datetime import timedelta

from slack_sdk.errors import SlackApiError

from asklater.bot.slack import Failure
from asklater.service.context import Context
from asklater.storage import gates


def at_most_every(seconds: float, name: str, context: Context, call: Callable[[], object]) -> None:
    with context.database.read() as db:
        if name in gates.closed(db, context.clock()):
            return
    with context.database.write() as db:
        if name in gates.closed(db, now := context.clock()):
            return
        gates.close(db, name, now + timedelta(seconds=seconds))
    try:
        call()
    except SlackApiError as error:
        if (pause := Failure.of(error).retry_after) is None:
            raise
        with context.database.write() as db:
            gates.close(db, name, context.clock() + timedelta(seconds=pause))
