"""/escalations"""

import html
from collections.abc import Callable

from asklater.blocks import replies
from asklater.blocks.posts import Drawing
from asklater.bot import insights, private_views
from asklater.bot.visit import Visit
from asklater.service import browsing, deciding, digesting

Subcommand = Callable[[Visit, str], Drawing]

# Phones curl quotes, and an id copied from a message may come as code.
_QUOTES = "\"'`“”‘’"


def escalations(visit: Visit) -> None:
    word, rest = [*visit.body.get("text", "").split(maxsplit=1), "", ""][:2]
    visit.tell(_SUBCOMMANDS.get(word.casefold(), _unknown)(visit, rest.strip()))


def _queue(visit: Visit, rest: str) -> Drawing:
    return private_views.queue(visit, 0)


def _show(visit: Visit, rest: str) -> Drawing:
    if not rest:
        return replies.say("Which one? Type `/escalations show ID`. A card has its id under the question.")
    for packet_id in dict.fromkeys([rest, html.unescape(rest).strip(_QUOTES)]):
        if record := deciding.look(visit.context, packet_id, visit.person).record:
            return replies.one_packet(record, visit.frame())
    # The same answer whether or not another route has it.
    return replies.say("None of the questions that you review has this id. `/escalations` lists them.")


def _digest(visit: Visit, rest: str) -> Drawing:
    if not (routes := browsing.reviewed_by(visit.context, visit.person).routes):
        return replies.say(replies.NOT_A_REVIEWER)
    digesting.request_digest(visit.context, routes)
    return replies.say("A digest follows in each of your review channels that has something to show.")


def _help(visit: Visit, rest: str) -> Drawing:
    return replies.say(replies.HELP)


def _unknown(visit: Visit, rest: str) -> Drawing:
    return replies.say(f"That isn't a command.\n{replies.HELP}")


def _for_reviewers(subcommand: Subcommand) -> Subcommand:
    def guarded(visit: Visit, rest: str) -> Drawing:
        allowed = browsing.reviewed_by(visit.context, visit.person)
        return subcommand(visit, rest) if allowed else replies.say(replies.NOT_A_REVIEWER)

    return guarded


_SUBCOMMANDS: dict[str, Subcommand] = {
    "": _queue,
    "list": _queue,
    "show": _for_reviewers(_show),
    "digest": _digest,
    "stats": _for_reviewers(insights.stats),
    "suggestions": _for_reviewers(insights.suggestions),
    "rules": _for_reviewers(insights.rules),
    "help": _help,
}
