"""Listeners for stats, suggestions, standing answers and grades."""

from collections.abc import Callable

from asklater.blocks import insights, replies
from asklater.blocks.posts import Drawing
from asklater.bot.interaction import Interaction
from asklater.bot.listeners import private_views
from asklater.bot.listeners.outcomes import after_click
from asklater.domain.answers import Verdict
from asklater.domain.history import RIGHT, WRONG
from asklater.insights.wording import NO_FIGURES
from asklater.service.reporting import learning, metrics


def stats(interaction: Interaction, sprint: str) -> Drawing:
    context = interaction.context
    if not (names := metrics.sprint_names(context)):
        return replies.say(NO_FIGURES)
    if sprint and sprint not in names:
        return replies.say(
            "No sprint has this name. The calendar's are named by their first day, as YYYY-MM-DD."
        )
    [summary] = metrics.summaries(context, [sprint or names[-1]])
    breakdowns = metrics.breakdowns(context, summary.figures.sprint)
    return Drawing(
        "A sprint's figures", insights.stats(summary.title, summary.figures, summary.reading, breakdowns)
    )


def suggestions(interaction: Interaction, rest: str = "") -> Drawing:
    found = learning.suggestions(interaction.context, interaction.person)
    return Drawing("Suggestions", insights.suggestion_list(found, interaction.frame()))


def rules(interaction: Interaction, rest: str = "") -> Drawing:
    found = [
        (rule.answer, rule.example)
        for rule in learning.standing_answers(interaction.context, interaction.person)
    ]
    return Drawing("Standing answers", insights.rule_list(found, interaction.frame()))


def grade(interaction: Interaction) -> None:
    verdict = WRONG if interaction.action["action_id"].endswith(WRONG) else RIGHT
    result = learning.grade(
        interaction.context, interaction.ref, interaction.person, verdict, interaction.argument
    )
    if result.verdict is Verdict.GRADED:
        private_views.redraw(interaction, result)
    else:
        after_click(interaction, result)


def accept(interaction: Interaction) -> None:
    accepted = learning.accept_standing_answer(interaction.context, interaction.ref, interaction.person)
    said = (
        "It is a standing answer now."
        if accepted
        else "That suggestion no longer stands, so nothing changed."
    )
    _redraw(interaction, said, suggestions)


def revoke(interaction: Interaction) -> None:
    revoked = learning.revoke(interaction.context, interaction.argument, interaction.person)
    _redraw(
        interaction,
        "It is revoked." if revoked else "That isn't an active rule of yours, so nothing changed.",
        rules,
    )


def _redraw(interaction: Interaction, said: str, view: Callable[[Interaction], Drawing]) -> None:
    def redraw() -> None:
        interaction.reply(Drawing(said, [*replies.say(said).blocks, *view(interaction).blocks]), replace=True)

    interaction.redraw(redraw)
