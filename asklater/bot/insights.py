"""Listeners for stats, suggestions, standing answers and grades."""

from collections.abc import Callable

from asklater.blocks import insights, replies
from asklater.blocks.kit import Json, plain, section
from asklater.blocks.posts import Drawing
from asklater.bot import private_views
from asklater.bot.clicks import after_click
from asklater.bot.interaction import Interaction, spellings
from asklater.domain.answers import Verdict
from asklater.domain.history import RIGHT, WRONG
from asklater.insights.sprints import no_such_sprint
from asklater.insights.wording import NO_FIGURES
from asklater.service.reporting import learning, metrics
from asklater.service.views import viewed


def stats(interaction: Interaction, typed: str) -> Drawing:
    context = interaction.context
    if not (names := metrics.sprint_names(context)):
        return replies.say(NO_FIGURES)
    wanted = spellings(typed) if typed else [metrics.current_sprint(context)]
    if not (sprint := next((each for each in wanted if each in names), None)):
        return Drawing("No sprint has this name", [section(plain(no_such_sprint(names)))])
    [summary] = metrics.summaries(context, [sprint])
    breakdowns = metrics.breakdowns(context, sprint)
    return Drawing(
        "A sprint's figures", insights.stats(summary.title, summary.figures, summary.reading, breakdowns)
    )


def suggestions(interaction: Interaction, rest: str = "", page: int = 0) -> Drawing:
    found = learning.suggestions(interaction.context, interaction.person)
    return Drawing("Suggestions", insights.suggestion_list(found, interaction.frame(), page))


def rules(interaction: Interaction, rest: str = "", page: int = 0) -> Drawing:
    found = learning.standing_answers(interaction.context, interaction.person)
    return Drawing("Standing answers", insights.rule_list(found, interaction.frame(), page))


def grade(interaction: Interaction) -> None:
    context, person = interaction.context, interaction.person
    result = learning.grade(context, interaction.ref, person, WRONG if _verb(interaction) == WRONG else RIGHT)
    if result.verdict is not Verdict.GRADED or not result.record:
        after_click(interaction, result)
        return
    private_views.redraw(interaction, *viewed(context, [result]))
    for rule in learning.suspended_for(context, result.record, person):
        said = (
            f"This {'rule' if rule.answer.terms else 'standing answer'} is suspended, "
            "so its question reaches people "
            "until someone restores it."
        )
        interaction.tell(_saying(said, insights.one_rule(rule, interaction.frame())))


def accept(interaction: Interaction) -> None:
    """Handle any button in the list of suggestions."""
    context, person, gone = (
        interaction.context,
        interaction.person,
        "That suggestion no longer stands, so nothing changed.",
    )
    match _verb(interaction):
        case insights.PAGE:
            said = ""
        case insights.DISMISS:
            said = (
                "It is dismissed." if learning.dismiss(context, interaction.action["value"], person) else gone
            )
        case _:
            accepted = learning.accept_standing_answer(context, interaction.ref, person)
            said = "It is a standing answer now." if accepted else gone
    _redraw(interaction, said, lambda: suggestions(interaction, page=interaction.argument))


def revoke(interaction: Interaction) -> None:
    """Handle any button in the list of rules."""
    context, person, number, page = interaction.context, interaction.person, interaction.argument, 0
    match _verb(interaction):
        case insights.PAGE:
            said, page = "", number
        case insights.RESTORE:
            restored = learning.restore(context, number, person)
            said = "It is restored." if restored else "That rule can't be restored, so nothing changed."
        case _:
            revoked = learning.revoke(context, number, person)
            said = "It is revoked." if revoked else "That isn't an active rule of yours, so nothing changed."
    _redraw(interaction, said, lambda: rules(interaction, page=page))


def _verb(interaction: Interaction) -> str:
    return str(interaction.action["action_id"].rpartition(":")[2])


def _saying(said: str, blocks: list[Json]) -> Drawing:
    return Drawing(said, [*replies.say(said).blocks, *blocks])


def _redraw(interaction: Interaction, said: str, view: Callable[[], Drawing]) -> None:
    interaction.redraw(
        lambda: interaction.reply(_saying(said, view().blocks) if said else view(), replace=True)
    )
