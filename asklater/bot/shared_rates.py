"""Calls that nobody is waiting for. All processes share Slack's rate for them, and its Retry-After."""

from collections.abc import Callable
from datetime import timedelta

from slack_sdk.errors import SlackApiError

from asklater.bot.slack import Failure
from asklater.service.context import Context
from asklater.service.notify import slack_messages


def at_most_every(seconds: float, name: str, context: Context, call: Callable[[], object]) -> None:
    if slack_messages.take_turn(context, name, timedelta(seconds=seconds)):
        try:
            call()
        except SlackApiError as error:
            if (pause := Failure.of(error).retry_after) is None:
                raise
            slack_messages.put_off(context, name, timedelta(seconds=pause))
