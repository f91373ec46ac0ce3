"""Listeners for buttons."""

from asklater.blocks import replies
from asklater.blocks.kit import modal
from asklater.blocks.whole import whole_packet
from asklater.bot import private_views
from asklater.bot.visit import Visit
from asklater.domain.answers import Choose, Ref, Result
from asklater.service import deciding


def choose(visit: Visit) -> None:
    ref = Ref.read(visit.action["value"])
    conclude(visit, deciding.decide(visit.context, ref, visit.person, Choose(visit.argument)))


def conclude(visit: Visit, result: Result) -> None:
    """Show what came of a click. A posted card that changed says so itself."""
    explanation = replies.explain(result, visit.frame())
    if visit.modal:
        visit.show_modal(modal("Done" if result.took_effect else "Nothing changed", explanation.blocks))
    elif not result.took_effect:
        visit.tell(explanation)
    visit.bot.errands.run(lambda: private_views.redraw(visit, result))


def read(visit: Visit) -> None:
    result = deciding.look(visit.context, Ref.read(visit.action["value"]), visit.person)
    if result.record:
        visit.show_modal(whole_packet(result.record, visit.frame(), visit.argument))
    else:
        conclude(visit, result)


def turn_page(visit: Visit) -> None:
    def turn() -> None:
        offset = int(visit.action["value"])
        if visit.action["action_id"].endswith("back"):
            offset = private_views.start_of_page_before(visit, offset)
        private_views.replace_with(visit, private_views.queue(visit, offset))

    visit.bot.errands.run(turn)
