"""A card's buttons."""

from os.path import commonprefix

from asklater.blocks.frame import Act, Frame
from asklater.blocks.kit import Json, actions, button, confirm, option
from asklater.domain.answers import Ref
from asklater.domain.packet import Packet
from asklater.domain.record import Record
from asklater.domain.text import cut, one_line

_LABEL = 24  # with its number, about what a phone shows of a button


def labels(packet: Packet) -> list[str]:
    """Numbered. Where the options begin alike, the part that differs is shown."""
    texts = [one_line(choice.description, 500) for choice in packet.options]
    texts = [_distinctive(text, texts) for text in texts]
    return [f"{n} · {cut(text, _LABEL)}" if text else f"Option {n}" for n, text in enumerate(texts, 1)]


def _distinctive(text: str, texts: list[str]) -> str:
    alike = [other for other in texts if other != text and cut(other, _LABEL) == cut(text, _LABEL)]
    # To the last word that it shares with its nearest twin.
    shared = max((commonprefix([text, other]).rfind(" ") + 1 for other in alike), default=0)  # noqa: RUF071
    return f"…{text[shared:]}" if shared else text


def option_buttons(record: Record, *, params_page: int | None = None) -> list[Json]:
    """With `params_page`, the action's button opens that page instead: this view hides parameters."""
    packet, ref = record.packet, str(Ref.of(record))
    drawn = []
    for index, (choice, label) in enumerate(zip(packet.options, labels(packet), strict=True)):
        style = "primary" if choice.key == packet.recommendation.option_key else None
        if params_page is not None and packet.action and choice.key == packet.action.option_key:
            drawn.append(button(label, f"{Act.READ}:{params_page}:action", ref, style=style))
            continue
        check = None
        if record.risk.irreversible and choice.key != packet.safe_option_key:
            summary = (
                f"{index + 1} · {one_line(choice.description, 80)} — {one_line(choice.consequence, 120)}"
            )
            check = confirm("This can't be undone", summary, f"Choose {index + 1}")
        drawn.append(button(label, f"{Act.CHOOSE}:{index}", ref, style=style, confirm=check))
    return drawn


def read_button(record: Record, label: str = "Read all…", page: int = 0) -> Json:
    return button(label, f"{Act.READ}:{page}", str(Ref.of(record)))


def controls(record: Record, frame: Frame, *, was_cut: bool, hides_params: bool) -> Json:
    elements = option_buttons(record, params_page=0 if hides_params else None)
    if was_cut:
        elements.append(read_button(record))
    return actions(frame.origin.block_id(record.seq), [*elements, menu(record, frame)])


def menu(record: Record, frame: Frame) -> Json:
    items = [
        option(item.label, f"{Ref.of(record)}.{item.name}") for item in frame.menu if item.offered(record)
    ]
    return {"type": "overflow", "action_id": f"{Act.MENU}:0", "options": items}
