"""Keeps several deliveries in flight, so that one slow channel holds up no other."""

import logging
import threading

from slack_sdk import WebClient

from asklater.bot.delivery.slack_sender import deliver
from asklater.service.context import Context
from asklater.service.notify import slack_messages
from asklater.storage.database import cause_of

log = logging.getLogger(__name__)

_MOST_IN_FLIGHT = 8


class Courier:
    def __init__(self, context: Context, client: WebClient) -> None:
        self._context, self._client = context, client
        self._in_flight: dict[str, tuple[slack_messages.Claim, threading.Thread]] = {}

    def step(self) -> bool:
        """Start the next delivery that is due, and say whether there was one."""
        if len(self._in_flight) >= _MOST_IN_FLIGHT or not (claim := slack_messages.claim_next(self._context)):
            return False
        # A daemon, since a stalled Slack mustn't hold up a stop. The next start looks for the post.
        thread = threading.Thread(target=self._deliver, args=[claim], name="delivery", daemon=True)
        self._in_flight[claim.holder] = (claim, thread)
        thread.start()
        return True

    def renew_leases(self) -> None:
        slack_messages.renew(self._context, [claim for claim, _ in self._in_flight.copy().values()])

    def finish(self, seconds: float) -> None:
        for _, thread in self._in_flight.copy().values():
            thread.join(seconds)

    def _deliver(self, claim: slack_messages.Claim) -> None:
        try:
            deliver(self._context, self._client, claim)
        except Exception as error:
            log.error(
                "A delivery failed, and is tried again when its lease ends: %s",
                cause_of(error),
                exc_info=True,
            )
        finally:
            del self._in_flight[claim.holder]
