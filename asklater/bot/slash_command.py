"""`/escalations` and its words, among them `away`, `back`, `pause` and `unpause`."""

import re
from collections.abc import Callable
from datetime import datetime, time
from zoneinfo import ZoneInfo

from asklater.blocks import replies
from asklater.blocks.frame import Origin, Surface
from asklater.blocks.notices import holding, leaving
from asklater.blocks.posts import Drawing
from asklater.blocks.replies import NOT_A_REVIEWER, say
from asklater.bot import insights, private_views
from asklater.bot.interaction import Interaction, spellings
from asklater.domain.absence import day_of_return
from asklater.domain.errors import SetupError
from asklater.domain.pauses import OPERATOR, Target
from asklater.domain.text import count
from asklater.service.admin import pausing
from asklater.service.notify.digests import request_digest
from asklater.service.review import absence, queues

_HOW_TO_LEAVE = (
    "Give the day on which you are back, as in `/escalations away monday`, `4 Jan` or `2027-01-04`."
)


def away(interaction: Interaction, rest: str) -> Drawing:
    if not rest:
        return say(f"Until when? {_HOW_TO_LEAVE}")
    context = interaction.context
    zone = interaction.bot.people.zone_of(interaction.user) or ZoneInfo(context.config.digest.timezone)
    try:
        day = day_of_return(rest, context.clock().astimezone(zone).date())
    except ValueError as cause:
        return say(f"{cause} Nothing changed. {_HOW_TO_LEAVE}")
    until = datetime.combine(day, time(), zone)
    return Drawing(*leaving(until, absence.leave(context, interaction.person, until)))


def back(interaction: Interaction, rest: str) -> Drawing:
    if rest and rest.casefold() != "now":
        return say("Nothing changed. `/escalations back` ends an absence now, and `away DATE` moves its end.")
    if not absence.come_back(interaction.context, interaction.person):
        return say("You weren't away, so nothing changed.")
    return say("Welcome back. You are notified again from now, and `/escalations` shows what is waiting.")


# The command line's spelling works too, even after a phone has made a dash of its hyphens.
_NAMED = re.compile(
    r"""(?:--|[—–])?(agent|tool)[\s=:]+(?:["“„'‘`]([^"“”'’`]+)["“”'’`]|(\S+))\s*""", re.IGNORECASE
)
_REASON_FLAG = re.compile(r"^(?:--|[—–])reason[\s=]*", re.IGNORECASE)
_MAKER = re.compile(r"by\s+(?:the\s+)?(?:(operator)|<?@?([UW][A-Z0-9_]+)(?:\|[^>]*)?>?)", re.IGNORECASE)
_HOW_TO_PAUSE = (
    "Type `/escalations pause refunds look wrong` to pause everything that you review. "
    "For less, start with `agent NAME` or `tool NAME`, as in `pause tool refund* amounts look wrong`."
)
_WHICH = (
    "⚠️ *Nothing was paused.* No recent question has an agent or tool with the name that follows "
    "`agent` or `tool`. Did you mean everything? Then start the reason with another word, as in "
    "`/escalations pause the agent is looping`. Or put the name in quotes: "
    '`pause agent "Billing Bot" looping`.'
)
_NOBODY = "⚠️ *No recent question has that agent or tool, so this pause may hold nothing.*"


def pause(interaction: Interaction, rest: str) -> Drawing:
    target, reason, may_be_prose = _read(interaction, rest)
    if target.routes == ():
        return say(NOT_A_REVIEWER)
    if not reason:
        return say(f"Nothing was paused, since it needs a reason. {_HOW_TO_PAUSE}")
    is_known = pausing.is_known(interaction.context, target)
    if may_be_prose and not is_known:
        return say(_WHICH)
    try:
        pausing.pause(interaction.context, target, reason, interaction.user)
    except SetupError as refusal:
        return say(str(refusal))
    return _with_pauses(
        interaction, "Paused. `/escalations unpause` ends your pauses." if is_known else _NOBODY
    )


def unpause(interaction: Interaction, rest: str) -> Drawing:
    target, more, _ = _read(interaction, rest)
    if target.routes == ():
        return say(NOT_A_REVIEWER)
    named = _MAKER.fullmatch(more)
    if not named and more.casefold() not in ("", "all", "everything"):
        return say(
            "Nothing changed. Type `/escalations unpause` alone, "
            "or with `agent NAME`, `tool NAME` or `by MEMBER_ID`."
        )
    maker = named and (OPERATOR if named[1] else named[2].upper())
    lifted, _, woken = pausing.unpause(interaction.context, target, interaction.user, maker)
    left = [each.pause for each in queues.pauses_for(interaction.context, interaction.person)]
    if not (lifted or left):
        return say("Nothing is paused.")
    said = f"Unpaused. {count(woken, 'branch', 'branches')} woken." if lifted else "Nothing changed."
    if any(each.by != interaction.user for each in lifted):
        said += " Whoever paused it is told."
    if makers := list(dict.fromkeys(each.by for each in left if each.by != interaction.user))[:5]:
        how = " or ".join(f"`/escalations unpause by {each}`" for each in makers)
        said += f" Others' pauses stay. If you review all that one holds, {how} lifts it, and tells them."
    return _with_pauses(interaction, said)


def _read(interaction: Interaction, typed: str) -> tuple[Target, str, bool]:
    """Return a pause's target and reason, and whether a name could as well be the reason's second word."""
    names, may_be_prose = {}, False
    while found := _NAMED.match(typed):
        names[found[1].lower()], typed = spellings(found[2] or found[3])[-1], typed[found.end() :]
        may_be_prose |= bool(found[3] and found[3].replace("'", "").replace("’", "").isalpha())
    own = tuple(queues.reviewed_by(interaction.context, interaction.person).routes)
    routes = None if len(own) == len(interaction.context.config.all_routes) else own
    reason = spellings(_REASON_FLAG.sub("", typed))[-1].strip()
    return Target(names.get("agent"), names.get("tool"), routes), reason, may_be_prose


def _with_pauses(interaction: Interaction, own_words: str) -> Drawing:
    in_force = queues.pauses_for(interaction.context, interaction.person)
    return Drawing(
        own_words, [*say(own_words).blocks, *holding(in_force, interaction.frame(Origin(Surface.QUEUE)))]
    )


Subcommand = Callable[[Interaction, str], Drawing]


def escalations(interaction: Interaction) -> None:
    word, rest = [*interaction.body.get("text", "").split(maxsplit=1), "", ""][:2]
    interaction.tell(_SUBCOMMANDS.get(word.casefold(), _unknown)(interaction, rest.strip()))


def _queue(interaction: Interaction, rest: str) -> Drawing:
    return private_views.queue(interaction)


def _show(interaction: Interaction, rest: str) -> Drawing:
    if not rest:
        return replies.say("Which one? Type `/escalations show ID`. A task's id is above its question.")
    for packet_id in spellings(rest):
        if record := interaction.look(packet_id).record:
            return replies.one_packet(record, interaction.frame())
    for task_id in spellings(rest):
        if seqs := queues.of_task(interaction.context, interaction.person, task_id):
            found = queues.visible_to(interaction.context, interaction.person, seqs)
            return replies.one_packet(found[seqs[0]], interaction.frame(), [found[seq] for seq in seqs[1:]])
    # The same answer whether or not another route has it.
    return replies.say("None of the questions that you review has this id. `/escalations` lists them.")


def _digest(interaction: Interaction, rest: str) -> Drawing:
    if not (routes := queues.reviewed_by(interaction.context, interaction.person).routes):
        return replies.say(replies.NOT_A_REVIEWER)
    request_digest(interaction.context, routes)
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
    "away": _for_reviewers(away),
    "back": back,
    "pause": pause,
    "unpause": unpause,
    "help": _help,
}
