"""The button that accepts a digest's routine cards together."""

from collections.abc import Sequence

from asklater.blocks.card import fitted
from asklater.blocks.frame import Act, Frame
from asklater.blocks.kit import Json, actions, button, confirm
from asklater.blocks.outcomes import option_label
from asklater.domain.answers import Ref, is_routine
from asklater.domain.view import View

# The button names each card, so it can't cover one that was posted after it was drawn.
_LONGEST_VALUE = 2000
# As many choices as fit in a dialog's 300 characters.
_NAMED, _LABEL = 4, 32


def in_digest(record: View) -> bool:
    return is_routine(record) and not record.packet.evidence


def in_thread(record: View) -> bool:
    """The button is elsewhere, so an action's parameters may never have been on screen."""
    return in_digest(record) and record.packet.action is None


def bulk_button(routine: Sequence[View], frame: Frame) -> list[Json]:
    refs: list[str] = []
    choices = []
    for record in routine:
        if not fitted(record, frame).was_cut:
            if len(" ".join([*refs, str(Ref.of(record))])) > _LONGEST_VALUE:
                break
            refs.append(str(Ref.of(record)))
            choices.append(f"“{option_label(record.packet, record.question.recommended_key, _LABEL)}”")
    if len(refs) < 2:
        return []
    rest = f" and {len(choices) - _NAMED} more" if len(choices) > _NAMED else ""
    what = (
        f"This takes the recommendation on {len(refs)} cards marked Routine, here or in the thread: "
        f"{', '.join(choices[:_NAMED])}{rest}. Each can be undone, and its agent is confident."
    )
    check = confirm("Accept them together?", what, f"Accept {len(refs)}", style="primary")
    accept = button(f"Accept {len(refs)} routine ones", f"{Act.BULK}:0", " ".join(refs), confirm=check)
    return [actions(frame.origin.block_id("bulk"), [accept])]


def is_bulk_button(block: Json) -> bool:
    return str(block.get("block_id")).endswith(".bulk")
