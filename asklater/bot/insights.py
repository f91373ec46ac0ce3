"""Listeners for stats, suggestions, standing answers and grades."""

from collections.abc import Callable

from asklater.blocks import insights, replies
from asklater.blocks.posts import Drawing
from asklater.bot import private_views
from asklater.bot.clicks import conclude
from asklater.bot.visit import Visit
from asklater.domain.answers import Verdict
from asklater.domain.history import RIGHT, WRONG
from asklater.insights.wording import NO_FIGURES
from asklater.service import learning, measuring


def stats(visit: Visit, sprint: str) -> Drawing:
    context = visit.context
    if not (names := measuring.sprint_names(context)):
        return replies.say(NO_FIGURES)
    if sprint and sprint not in names:
        return replies.say(
            "No sprint has this name. The calendar's are named by their first day, as YYYY-MM-DD."
        )
    [summary] = measuring.summaries(context, [sprint or names[-1]])
    breakdowns = measuring.breakdowns(context, summary.figures.sprint)
    return Drawing(
        "A sprint's figures", insights.stats(summary.title, summary.figures, summary.reading, breakdowns)
    )


def suggestions(visit: Visit, rest: str = "") -> Drawing:
    found = learning.suggestions(visit.context, visit.person)
    return Drawing("Suggestions", insights.suggestion_list(found, visit.frame()))


def rules(visit: Visit, rest: str = "") -> Drawing:
    found = [(rule.answer, rule.example) for rule in learning.rules(visit.context, visit.person)]
    return Drawing("Standing answers", insights.rule_list(found, visit.frame()))


def grade(visit: Visit) -> None:
    verdict = WRONG if visit.action["action_id"].endswith(WRONG) else RIGHT
    result = learning.grade(visit.context, visit.ref, visit.person, verdict, visit.argument)
    if result.verdict is Verdict.GRADED:
        private_views.redraw(visit, result)
    else:
        conclude(visit, result)


def accept(visit: Visit) -> None:
    accepted = learning.accept_standing_answer(visit.context, visit.ref, visit.person)
    said = (
        "It is a standing answer now."
        if accepted
        else "That suggestion no longer stands, so nothing changed."
    )
    _redraw(visit, said, suggestions)


def revoke(visit: Visit) -> None:
    revoked = learning.revoke(visit.context, visit.argument, visit.person)
    _redraw(
        visit,
        "It is revoked." if revoked else "That isn't an active rule of yours, so nothing changed.",
        rules,
    )


def _redraw(visit: Visit, said: str, view: Callable[[Visit], Drawing]) -> None:
    def redraw() -> None:
        visit.reply(Drawing(said, [*replies.say(said).blocks, *view(visit).blocks]), replace=True)

    visit.redraw(redraw)
