"""Calls that nobody is waiting for. All processes share Slack's rate for them, and its Retry-After."""

from collections.abc import Callable
from datetime import timedelta

from slack_sdk.errors import SlackApiError

from asklater.bot.slack import Failure
from asklater.service import outbox
from asklater.service.context import Context


def at_most_every(seconds: float, name: str, context: Context, chore: Callable[[], object]) -> None:
    if outbox.take_turn(context, name, timedelta(seconds=seconds)):
        try:
            chore()
        except SlackApiError as error:
            if (pause := Failure.of(error).retry_after) is None:
                raise
            outbox.put_off(context, name, timedelta(seconds=pause))
