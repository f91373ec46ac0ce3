"""/escalations pause [agent GLOB] [tool GLOB] REASON, and /escalations unpause"""

import re

from asklater.blocks import warnings
from asklater.blocks.posts import Drawing
from asklater.blocks.replies import NOT_A_REVIEWER, say
from asklater.bot.interaction import Interaction
from asklater.bot.typed import spellings
from asklater.domain.errors import SetupError
from asklater.domain.pauses import OPERATOR, Target
from asklater.domain.text import count
from asklater.service.admin import pausing
from asklater.service.review import queues

# The command line's spelling works too, even after a phone has made a dash of its hyphens.
_NAMED = re.compile(
    r"""(?:--|[—–])?(agent|tool)[\s=:]+(?:["“„'‘`]([^"“”'’`]+)["“”'’`]|(\S+))\s*""", re.IGNORECASE
)
_REASON_FLAG = re.compile(r"^(?:--|[—–])reason[\s=]*", re.IGNORECASE)
_MAKER = re.compile(r"by\s+(?:the\s+)?(?:(operator)|<?@?([UW][A-Z0-9_]+)(?:\|[^>]*)?>?)", re.IGNORECASE)
_HOW = (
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
        return say(f"Nothing was paused, since it needs a reason. {_HOW}")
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
    left = queues.pauses_for(interaction.context, interaction.person)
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
    """The last says whether a name could as well be the reason's second word."""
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
    return Drawing(own_words, [*say(own_words).blocks, *warnings.paused(in_force, interaction.frame())])
