"""Copies the members of reviewers' user groups into the database."""

import logging

from slack_sdk import WebClient

from asklater.bot.slack import FAULTS, Failure
from asklater.service.context import Context
from asklater.service.reviewers import groups_in
from asklater.storage import facts

log = logging.getLogger(__name__)


def refresh_groups(context: Context, client: WebClient) -> None:
    for group in sorted(groups_in(context.config)):
        try:
            members = sorted(client.usergroups_users_list(usergroup=group)["users"])
        except FAULTS as error:
            failure = Failure.of(error)
            log.warning("Can't read the user group %s: %s", group, failure)
            # An outage keeps the last known members. A group that is gone has none.
            if failure.code != "no_such_subteam":
                continue
            members = []
        with context.database.write() as db:
            facts.put(db, facts.members_of(group), members)
