"""What Slack knows of people: colleagues, time zones, and the members of groups and channels."""

import copy
import logging
from functools import partial
from time import monotonic
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from asklater.blocks.kit import Json
from asklater.bot.slack import FAULTS, Failure, SlackClient, at_most_every
from asklater.domain.answers import Person
from asklater.service.review.resolution import count_again
from asklater.service.reviewers import expected_in_channels, groups_in
from asklater.service.transaction import Context
from asklater.storage import facts, records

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
        """Return the person who acted, noting whether they are an outsider.

        Raises while Slack can't say, so that a colleague's click fails openly instead of being refused.
        """
        if team and team in (self.team_id, self.enterprise_id):
            return Person(user)
        # On Enterprise Grid a colleague's workspace can differ. A payload's own enterprise may be the app's.
        profile = self._profile(user) if self.enterprise_id else None
        return Person(user, outsider=not (profile and self._is_colleague(profile)))

    def picked(self, user: str) -> Person:
        """Return the person for an id from the people picker, which also offers bots and outsiders."""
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
        """Return a user's profile, or None where Slack won't tell, as when the app lacks `users:read`."""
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


# Slack allows twenty calls a minute.
_SECONDS_A_GROUP = 4


def refresh_members(context: Context, client: SlackClient) -> None:
    if groups := groups_in(context.config):
        seconds = max(60, _SECONDS_A_GROUP * len(groups))
        at_most_every(
            seconds, "usergroups.users.list", context, partial(refresh_groups, context, client, True)
        )
    at_most_every(60, "conversations.members", context, partial(refresh_channels, context, client))


def refresh_groups(context: Context, client: WebClient, stop_when_limited: bool = False) -> None:
    for group in sorted(groups_in(context.config)):
        try:
            members = sorted(client.usergroups_users_list(usergroup=group)["users"])
        except FAULTS as error:
            failure = Failure.of(error)
            if failure.retry_after and stop_when_limited:
                raise
            log.warning("Can't read the user group %s: %s", group, failure, exc_info=True)
            # An outage keeps the last known members. A group that is gone has none.
            if failure.code != "no_such_subteam":
                continue
            members = []
        with context.transaction() as tx:
            if facts.get(tx.db, facts.members_of(group)) != members:
                facts.put(tx.db, facts.members_of(group), members)
                count_again(tx, records.with_votes(tx.db))


def refresh_channels(context: Context, client: SlackClient) -> None:
    if client.lacks("channels:read") and client.lacks("groups:read"):
        return
    with context.database.read() as db:
        expected = expected_in_channels(db, context.config)
        ids = {name: facts.get(db, facts.id_of(name)) if name[0] == "#" else name for name in expected}
        known = {name: facts.get(db, facts.absent_from(name)) or [] for name in expected}
    for channel, people in expected.items():
        try:
            absent = missing_from(client, ids[channel], people) if ids[channel] else []
        except FAULTS as error:
            # What stops this stops the channel's posts too, and is reported there.
            log.debug("Can't read who is in %s: %s", channel, Failure.of(error), exc_info=True)
            continue
        if absent != known[channel]:
            if absent:
                log.warning(
                    "Mentions in %s don't reach %s, who aren't in it.", channel, ", ".join(absent[:20])
                )
            with context.database.write() as db:
                facts.put(db, facts.absent_from(channel), absent)


def missing_from(client: WebClient, channel_id: str, people: set[str]) -> list[str]:
    for page in client.conversations_members(channel=channel_id, limit=1000):
        if not (people := people - set(page["members"])):
            break
    return sorted(people)
