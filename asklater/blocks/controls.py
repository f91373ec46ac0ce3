"""A card's buttons: a row that decides, and a row for everything else."""

from collections.abc import Sequence

from asklater.blocks.frame import Act, Frame, MenuItem
from asklater.blocks.kit import Json, actions, button, confirm, option
from asklater.blocks.outcomes import option_label
from asklater.domain.answers import Ref, needs_confirming
from asklater.domain.packet import Packet
from asklater.domain.text import one_line, width
from asklater.domain.view import View

_LABEL = 24  # with its number, about what a phone shows of a button
_MENU_SIZE, _DIALOG_SIZE = 5, 300
LAST_ROW = "more-"  # its block's name begins so


def refs_of(records: Sequence[View]) -> str:
    return " ".join(str(Ref.of(record)) for record in records)


def labels(packet: Packet) -> list[str]:
    texts = (option_label(packet, choice.key, _LABEL) for choice in packet.options)
    return [text if text.startswith(f"Option {n}") else f"{n} · {text}" for n, text in enumerate(texts, 1)]


def option_row(record: View, frame: Frame, *, hides_params: bool) -> Json:
    """Where the view hides parameters, the action's button opens them instead."""
    packet, ref = record.packet, str(Ref.of(record))
    drawn = []
    for index, (choice, label) in enumerate(zip(packet.options, labels(packet), strict=True)):
        style = "primary" if choice.key == packet.recommendation.option_key else None
        if hides_params and packet.action and choice.key == packet.action.option_key:
            drawn.append(button(label, f"{Act.READ}:0:action", ref, style=style))
            continue
        check = None
        if needs_confirming(record, choice.key):
            consequence = one_line(choice.consequence, _DIALOG_SIZE)
            name = option_label(packet, choice.key, max(_DIALOG_SIZE - 7 - width(consequence), 80))
            check = confirm(
                "This can't be undone", f"{index + 1} · {name} — {consequence}", f"Choose {index + 1}"
            )
        drawn.append(button(label, f"{Act.CHOOSE}:{index}", ref, style=style, confirm=check))
    return actions(frame.origin.block_id(record.seq), drawn)


def last_row(record: View, frame: Frame, *, with_read_all: bool) -> Json:
    apart = [_own_button(item, record) for item in frame.menu if item.has_button and item.offered(record)]
    elements = [*[read_button(record)] * with_read_all, *apart, menu(record, frame)]
    return actions(frame.origin.block_id(f"{LAST_ROW}{record.seq}"), elements)


def spare_row(record: View, frame: Frame) -> list[Json]:
    """What the menu has no room for. It goes at the foot of a modal."""
    spare = [_own_button(item, record) for item in _in_menu(record, frame)[_MENU_SIZE:]]
    return [actions(frame.origin.block_id("spare"), spare)] if spare else []


def _own_button(item: MenuItem, record: View) -> Json:
    return button(item.label, f"{Act.CONTROL}:{item.name}", str(Ref.of(record)))


def read_button(record: View, label: str = "Read all…", page: int = 0) -> Json:
    return button(label, f"{Act.READ}:{page}", str(Ref.of(record)))


def undo_button(records: Sequence[View]) -> Json:
    return button(
        "Undo" if len(records) == 1 else f"Undo all {len(records)}", f"{Act.UNDO}:0", refs_of(records)
    )


def menu(record: View, frame: Frame) -> Json:
    items = [option(item.label, f"{Ref.of(record)}.{item.name}") for item in _in_menu(record, frame)]
    return {"type": "overflow", "action_id": f"{Act.MENU}:0", "options": items[:_MENU_SIZE]}


def _in_menu(record: View, frame: Frame) -> list[MenuItem]:
    return [item for item in frame.menu if item.offered(record) and not item.has_button]
