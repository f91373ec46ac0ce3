"""What a scripted reviewer can do. A step finds its control on what the sandbox shows, as a person would."""

from dataclasses import dataclass
from typing import Protocol

from asklater.cli.demo.stage import PATIENCE, REVIEWER, Stage
from asklater.domain.answers import Person, Ref, Reject
from asklater.sandbox import Message, View, controls, text_of
from asklater.sandbox.model import Json
from asklater.service import deciding

# A control, and its option if it is a menu.
_Target = tuple[Message | View, Json, Json | None]


class Step(Protocol):
    def play(self, stage: Stage) -> None: ...


@dataclass(frozen=True)
class Click:
    """Press the button or menu item of a posted card whose label holds `label`, confirming if asked."""

    packet_id: str
    label: str
    by: str = REVIEWER

    def play(self, stage: Stage) -> None:
        record = stage.record(self.packet_id)

        def find() -> _Target | None:
            found = (each for message in stage.slack.messages() for each in _labelled(message, self.label))
            return next((each for each in found if record and _ref(each).seq == record.seq), None)

        stage.slack.click(self.by, *stage.slack.wait_for(find, PATIENCE))


@dataclass(frozen=True)
class ClickInModal:
    """Press a control in the modal that the step before opened, then close it."""

    label: str
    by: str = REVIEWER

    def play(self, stage: Stage) -> None:
        slack = stage.slack

        def find() -> _Target | None:
            modal = slack.modal(self.by)
            return next(iter(_labelled(modal, self.label)), None) if modal else None

        target = slack.wait_for(find, PATIENCE)
        slack.click(self.by, *target)
        slack.wait_for(lambda: slack.modal(self.by) != target[0], PATIENCE)
        slack.close_modal(self.by, everything=True)


@dataclass(frozen=True)
class RejectDirectly:
    """Reject through the service, with no click."""

    packet_id: str
    reason_class: str
    note: str
    by: str = REVIEWER

    def play(self, stage: Stage) -> None:
        answer = Reject(self.reason_class, self.note)
        deciding.decide(stage.service.context, self.packet_id, Person(self.by), answer, via="the demo")


def _labelled(surface: Message | View, label: str) -> list[_Target]:
    return [
        (surface, control, option)
        for control in controls(surface)
        for option in control.get("options", [None])
        if label in text_of(option or control)
    ]


def _ref(target: _Target) -> Ref:
    _, control, option = target
    return Ref.read((option or control).get("value", ""))
