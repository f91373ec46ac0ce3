"""Listeners for buttons and menus."""

from collections.abc import Callable

from asklater.blocks import forms, replies
from asklater.blocks.edit_form import edit_form
from asklater.blocks.frame import Item
from asklater.blocks.kit import Json, modal
from asklater.blocks.whole import whole_packet
from asklater.bot import private_views
from asklater.bot.visit import Visit
from asklater.domain.answers import Choose, Ref, Result, Verdict
from asklater.domain.config import Config
from asklater.domain.record import Record
from asklater.service import deciding, desk

_TITLES = {Verdict.DECIDED: "Done", Verdict.COUNTED: "Counted", Verdict.FLAGGED: "Noted"}
_FORMS: dict[str, Callable[[Record, Config], Json]] = {
    Item.EDIT: edit_form,
    Item.REJECT: lambda record, _: forms.reject_form(record),
    Item.WRITE_IN: lambda record, _: forms.write_in_form(record),
    Item.HAND_OVER: lambda record, _: forms.hand_over_form(record),
}


def choose(visit: Visit) -> None:
    answer = Choose(visit.argument)
    conclude(visit, deciding.decide(visit.context, visit.ref, visit.person, answer, made_at=visit.clicked_at))


def conclude(visit: Visit, result: Result) -> None:
    """Show what came of a click. A posted card that changed says so itself."""
    if visit.modal:
        explanation = replies.explain(result, visit.frame())
        visit.show_modal(modal(_TITLES.get(result.verdict, "Nothing changed"), explanation.blocks))
    elif not result.took_effect:
        visit.tell(replies.explain(result, visit.frame()))
    private_views.redraw(visit, result)


def read(visit: Visit) -> None:
    result = deciding.look(visit.context, visit.ref, visit.person)
    if result.record:
        visit.show_modal(whole_packet(result.record, visit.frame(), visit.argument))
    else:
        conclude(visit, result)


def turn_page(visit: Visit) -> None:
    direction, value = visit.action["action_id"].partition(":")[2], int(visit.action["value"])
    visit.redraw(lambda: private_views.turn(visit, direction, value))


def pick_from_menu(visit: Visit) -> None:
    item = visit.action["selected_option"]["value"].rpartition(".")[2]
    if item == Item.READ:
        read(visit)
    elif item == Item.OTHER_TAB:
        conclude(visit, desk.flag_other_tab(visit.context, visit.ref, visit.person))
    else:
        result = deciding.look(visit.context, visit.ref, visit.person)
        if result.verdict is Verdict.ALLOWED and (record := result.record):
            visit.show_modal(_FORMS[item](record, visit.context.config), ref=str(Ref.of(record)))
        else:
            conclude(visit, result)


def accept_routine(visit: Visit) -> None:
    shown = [Ref.read(text) for text in visit.action["value"].split()]
    visit.tell(replies.explain_bulk(deciding.accept_routine(visit.context, shown, visit.person)))


def open_home(visit: Visit) -> None:
    if visit.body["event"].get("tab") == "home":
        visit.bot.errands.run(lambda: visit.show_home(0))
