"""What Slack knows of a person: whether they are a colleague, and their time zone."""

import copy
import logging
from time import monotonic
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from slack_sdk.errors import SlackApiError

from asklater.blocks.kit import Json
from asklater.bot.slack import FAULTS, Failure, SlackClient
from asklater.domain.answers import Person

log = logging.getLogger(__name__)

# The lookup comes before an acknowledgement, for which Slack waits three seconds.
_LOOKUP_SECONDS = 1
_REMEMBERED_SECONDS = 600


class People:
    def __init__(self, client: SlackClient) -> None:
        self._client = client
        self._profiles: dict[str, tuple[float, Json]] = {}
        self.team_id: str | None = None  # until Slack has said, everyone counts as an outsider
        self.enterprise_id: str | None = None

    def acting(self, user: str, team: str | None) -> Person:
        """Raises while Slack can't say, so that a colleague's click fails openly instead of being refused."""
        if team and team in (self.team_id, self.enterprise_id):
            return Person(user)
        # On Enterprise Grid a colleague's workspace can differ. A payload's own enterprise may be the app's.
        profile = self._profile(user) if self.enterprise_id else None
        return Person(user, outsider=not (profile and self._is_colleague(profile)))

    def picked(self, user: str) -> Person:
        """The people picker also offers bots and other companies' people, and gives only an id."""
        profile = self._profile_if_at_hand(user)
        return Person(user, outsider=bool(profile and not self._is_colleague(profile)))

    def zone_of(self, user: str) -> ZoneInfo | None:
        try:
            return ZoneInfo((self._profile_if_at_hand(user) or {}).get("tz") or "")
        except (ValueError, ZoneInfoNotFoundError):
            return None

    def _profile_if_at_hand(self, user: str) -> Json | None:
        try:
            return None if self._client.lacks("users:read") else self._profile(user)
        except FAULTS as error:
            log.warning("Can't look up %s: %s", user, Failure.of(error), exc_info=True)
            return None

    def _is_colleague(self, profile: Json) -> bool:
        enterprise = (profile.get("enterprise_user") or {}).get("enterprise_id") or profile.get(
            "enterprise_id"
        )
        is_ours = profile.get("team_id") == self.team_id or bool(
            enterprise and enterprise == self.enterprise_id
        )
        return is_ours and not (profile.get("is_bot") or profile.get("deleted"))

    def _profile(self, user: str) -> Json | None:
        """None where Slack won't tell, as with an app that lacks `users:read`."""
        until, known = self._profiles.get(user, (0, None))
        if monotonic() < until:
            return known
        hasty = copy.copy(self._client)
        hasty.timeout = _LOOKUP_SECONDS
        try:
            profile: Json = hasty.users_info(user=user)["user"]
        except SlackApiError as error:
            if (failure := Failure.of(error)).may_have_worked or failure.retry_after:
                raise
            log.warning("Can't tell whether %s is a colleague: %s", user, failure)
            return None
        self._profiles[user] = (monotonic() + _REMEMBERED_SECONDS, profile)
        return profile
