"""Copies the members of reviewers' user groups into the database."""

import logging
from functools import partial

from slack_sdk import WebClient

from asklater.bot.chores import at_most_every
from asklater.bot.slack import FAULTS, Failure
from asklater.service.context import Context
from asklater.service.reviewers import groups_in
from asklater.storage import facts

log = logging.getLogger(__name__)

# Slack allows twenty calls a minute.
_SECONDS_A_GROUP = 4


def keep_groups_fresh(context: Context, client: WebClient) -> None:
    if groups := groups_in(context.config):
        seconds = max(60, _SECONDS_A_GROUP * len(groups))
        at_most_every(
            seconds, "usergroups.users.list", context, partial(refresh_groups, context, client, True)
        )


def refresh_groups(context: Context, client: WebClient, stop_when_limited: bool = False) -> None:
    for group in sorted(groups_in(context.config)):
        try:
            members = sorted(client.usergroups_users_list(usergroup=group)["users"])
        except FAULTS as error:
            failure = Failure.of(error)
            if failure.retry_after and stop_when_limited:
                raise
            log.warning("Can't read the user group %s: %s", group, failure)
            # An outage keeps the last known members. A group that is gone has none.
            if failure.code != "no_such_subteam":
                continue
            members = []
        with context.database.write() as db:
            facts.put(db, facts.members_of(group), members)
