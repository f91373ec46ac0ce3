"""/escalations"""

from collections.abc import Callable

from asklater.blocks import replies
from asklater.blocks.posts import Drawing
from asklater.bot.interaction import Interaction
from asklater.bot.listeners import absence, insights, pauses, private_views
from asklater.bot.typed import spellings
from asklater.service.notify import digest_slots
from asklater.service.review import queues

Subcommand = Callable[[Interaction, str], Drawing]


def escalations(interaction: Interaction) -> None:
    word, rest = [*interaction.body.get("text", "").split(maxsplit=1), "", ""][:2]
    interaction.tell(_SUBCOMMANDS.get(word.casefold(), _unknown)(interaction, rest.strip()))


def _queue(interaction: Interaction, rest: str) -> Drawing:
    return private_views.queue(interaction, 0)


def _show(interaction: Interaction, rest: str) -> Drawing:
    if not rest:
        return replies.say("Which one? Type `/escalations show ID`. A card has its id under the question.")
    for packet_id in spellings(rest):
        if record := interaction.look(packet_id).record:
            return replies.one_packet(record, interaction.frame())
    # The same answer whether or not another route has it.
    return replies.say("None of the questions that you review has this id. `/escalations` lists them.")


def _digest(interaction: Interaction, rest: str) -> Drawing:
    if not (routes := queues.reviewed_by(interaction.context, interaction.person).routes):
        return replies.say(replies.NOT_A_REVIEWER)
    digest_slots.request_digest(interaction.context, routes)
    if not queues.count_waiting(interaction.context, routes):
        return replies.say("Nothing is waiting for you. A digest follows only if it has something to report.")
    return replies.say("A digest follows on each of your routes that has something to show.")


def _help(interaction: Interaction, rest: str) -> Drawing:
    return replies.say(replies.HELP)


def _unknown(interaction: Interaction, rest: str) -> Drawing:
    return replies.say(f"That isn't a command.\n{replies.HELP}")


def _for_reviewers(subcommand: Subcommand) -> Subcommand:
    def guarded(interaction: Interaction, rest: str) -> Drawing:
        allowed = queues.reviewed_by(interaction.context, interaction.person)
        return subcommand(interaction, rest) if allowed else replies.say(replies.NOT_A_REVIEWER)

    return guarded


_SUBCOMMANDS: dict[str, Subcommand] = {
    "": _queue,
    "list": _queue,
    "show": _for_reviewers(_show),
    "digest": _digest,
    "stats": _for_reviewers(insights.stats),
    "suggestions": _for_reviewers(insights.suggestions),
    "rules": _for_reviewers(insights.rules),
    "away": _for_reviewers(absence.away),
    "back": absence.back,
    "pause": pauses.pause,
    "unpause": pauses.unpause,
    "help": _help,
}
