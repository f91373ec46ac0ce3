"""/escalations away DATE, and /escalations back"""

from datetime import datetime, time
from zoneinfo import ZoneInfo

from asklater.blocks.absence import leaving
from asklater.blocks.posts import Drawing
from asklater.blocks.replies import say
from asklater.bot.interaction import Interaction
from asklater.domain.absence import day_of_return
from asklater.service.review import absence

_HOW = "Give the day on which you are back, as in `/escalations away monday`, `4 Jan` or `2027-01-04`."


def away(interaction: Interaction, rest: str) -> Drawing:
    if not rest:
        return say(f"Until when? {_HOW}")
    context = interaction.context
    zone = interaction.bot.people.zone_of(interaction.user) or ZoneInfo(context.config.digest.timezone)
    try:
        day = day_of_return(rest, context.clock().astimezone(zone).date())
    except ValueError as cause:
        return say(f"{cause} Nothing changed. {_HOW}")
    until = datetime.combine(day, time(), zone)
    return Drawing(*leaving(until, absence.leave(context, interaction.person, until)))


def back(interaction: Interaction, rest: str) -> Drawing:
    if rest and rest.casefold() != "now":
        return say("Nothing changed. `/escalations back` ends an absence now, and `away DATE` moves its end.")
    if not absence.come_back(interaction.context, interaction.person):
        return say("You weren't away, so nothing changed.")
    return say("Welcome back. You are notified again from now, and `/escalations` shows what is waiting.")
