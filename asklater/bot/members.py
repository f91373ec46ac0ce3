"""Copies into the database who is in the reviewers' user groups, and who is missing from their channels."""

import logging
from functools import partial

from slack_sdk import WebClient

from asklater.bot.shared_rates import at_most_every
from asklater.bot.slack import FAULTS, Failure, SlackClient
from asklater.service.context import Context
from asklater.service.notify import audience
from asklater.service.review.held_choices import count_again
from asklater.service.review.reviewers import groups_in
from asklater.storage import facts, records

log = logging.getLogger(__name__)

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
        expected = audience.expected_in_channels(db, context.config)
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
