"""Slack's rate limits, as token buckets."""

import math

from asklater.sandbox.model import RateLimited

PER_MINUTE = {
    "usergroups.users.list": 20,
    **dict.fromkeys(["chat.update", "conversations.history", "conversations.replies"], 50),
    **dict.fromkeys(["views.open", "views.push", "views.update", "views.publish"], 100),
    **dict.fromkeys(["chat.postEphemeral", "conversations.members", "users.info"], 100),
}
POST_BURST = 5


class Rates:
    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend_call(self, method: str, now: float) -> None:
        if size := PER_MINUTE.get(method):
            self._spend(method, size, size / 60, now)

    def spend_post(self, channel: str, now: float) -> None:
        self._spend(channel, POST_BURST, 1, now)

    def _spend(self, bucket: str, size: int, per_second: float, now: float) -> None:
        tokens, then = self._buckets.get(bucket, (size, now))
        tokens = min(size, tokens + max(0, now - then) * per_second)
        # The margin keeps rounding from refusing a caller who waited exactly Retry-After.
        if tokens < 1 - 1e-6:
            raise RateLimited(max(1, math.ceil((1 - tokens) / per_second - 1e-6)))
        self._buckets[bucket] = (tokens - 1, now)
