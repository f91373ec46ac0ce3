"""The headless demo's reviewers: the moves that they can make, and their script."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from asklater.cli.demo.agents import print_aside
from asklater.cli.demo.stage import PATIENCE, REVIEWER, SECOND, Stage
from asklater.domain.answers import Ref
from asklater.sandbox import Message, View, controls, text_of
from asklater.sandbox.model import Json
from asklater.service.review.edits import CHECKS

# A control, and its option if it is a menu.
_Target = tuple[Message | View, Json, Json | None]


class Move(Protocol):
    def play(self, stage: Stage) -> None: ...


@dataclass(frozen=True)
class Click:
    """Press the button or menu item of a posted card whose label holds `label`, confirming if asked."""

    packet_id: str
    label: str
    by: str = REVIEWER

    def play(self, stage: Stage) -> None:
        _press(stage, self.by, stage.slack.messages, self.label, [self.packet_id])


@dataclass(frozen=True)
class ClickInHome(Click):
    def play(self, stage: Stage) -> None:
        stage.slack.open_home(self.by)
        _turn_to(stage, self, lambda: stage.slack.home(self.by))


@dataclass(frozen=True)
class ClickInDirectMessage(Click):
    def play(self, stage: Stage) -> None:
        _press(stage, self.by, lambda: stage.slack.direct_messages(self.by), self.label, [self.packet_id])


@dataclass(frozen=True)
class ClickInQueue(Click):
    """Type /escalations, and press a button there."""

    def play(self, stage: Stage) -> None:
        stage.slack.command(self.by)
        _turn_to(stage, self, lambda: next(reversed(stage.slack.ephemerals(self.by)), None))


@dataclass(frozen=True)
class AcceptRoutine:
    """Press the digest's bulk button, once it covers these packets."""

    packet_ids: list[str]
    by: str = REVIEWER

    def play(self, stage: Stage) -> None:
        _press(stage, self.by, stage.slack.messages, "routine ones", self.packet_ids)


@dataclass(frozen=True)
class ClickInModal:
    """Press a control in the modal that the step before opened, then close it."""

    label: str
    by: str = REVIEWER

    def play(self, stage: Stage) -> None:
        slack = stage.slack
        pressed = _press(stage, self.by, lambda: [slack.modal(self.by)], self.label, [])
        slack.wait_for(lambda: slack.modal(self.by) != pressed, PATIENCE)
        slack.close_modal(self.by, everything=True)


@dataclass(frozen=True)
class Submit:
    """Fill in the open form, by its labels. If it comes back with errors, it stays open for the next step."""

    values: dict[str, Any]
    by: str = REVIEWER

    def play(self, stage: Stage) -> None:
        slack = stage.slack
        form = slack.wait_for(lambda: slack.modal(self.by), PATIENCE)
        ids = {text_of(block["label"]): block["block_id"] for block in form.blocks if "label" in block}
        CHECKS.finish_warming_up()
        ack = slack.submit(self.by, {ids[label]: value for label, value in self.values.items()})
        for label, block_id in ids.items():
            if error := ack.payload.get("errors", {}).get(block_id):
                print_aside(f"The form refuses {label}: {error}")


@dataclass(frozen=True)
class ReviewAll:
    """Open the modal from the digest, press these controls in turn, and close it."""

    clicks: list[Click]
    by: str = REVIEWER

    def play(self, stage: Stage) -> None:
        slack = stage.slack
        _press(stage, self.by, slack.messages, "Review all", [])
        for click in self.clicks:
            pressed = _press(stage, self.by, lambda: [slack.modal(self.by)], click.label, [click.packet_id])
            slack.wait_for(lambda: slack.modal(self.by) != pressed, PATIENCE)  # noqa: B023
        slack.close_modal(self.by, everything=True)


@dataclass(frozen=True)
class Await:
    """The reviewers do nothing until an agent has heard of this decision."""

    packet_id: str


@dataclass(frozen=True)
class Say:
    """Print a remark about something that no agent hears of."""

    text: str

    def play(self, stage: Stage) -> None:
        print_aside(self.text)


def _turn_to(stage: Stage, click: Click, queue: Callable[[], Message | View | None]) -> None:
    """Page through a queue to a card, and press its button."""
    while not _labelled(page := stage.slack.wait_for(queue, PATIENCE), click.label):
        stage.slack.click(click.by, *_labelled(page, "Next")[0])
        stage.slack.wait_for(lambda: queue() != page, PATIENCE)
    _press(stage, click.by, lambda: [queue()], click.label, [click.packet_id])


def _press(
    stage: Stage,
    person: str,
    surfaces: Callable[[], Sequence[Message | View | None]],
    label: str,
    packet_ids: list[str],
) -> Message | View:
    """Wait for a control with this label that acts on these packets. Returns where it was."""
    wanted = {record.seq if record else None for record in map(stage.record, packet_ids)}

    def find() -> _Target | None:
        found = (each for surface in surfaces() if surface for each in _labelled(surface, label))
        return next((each for each in found if wanted <= _acts_on(each)), None)

    target = stage.slack.wait_for(find, PATIENCE)
    stage.slack.click(person, *target)
    return target[0]


def _labelled(surface: Message | View, label: str) -> list[_Target]:
    return [
        (surface, control, option)
        for control in controls(surface)
        for option in control.get("options", [None])
        if label in text_of(option or control)
    ]


def _acts_on(target: _Target) -> set[int]:
    _, control, option = target
    return {Ref.read(text).seq for text in (option or control).get("value", "").split()}


SCRIPT: list[Move | Await] = [
    Say("Reviewer taps Review all, slips on the urgent one, and takes that back."),
    ReviewAll([Click("wallet-payments-failing", "2 · "), Click("wallet-payments-failing", "Undo")]),
    ClickInQueue("wallet-payments-failing", "Hide the wallet button"),
    Click("discount-stacking", "Needed another tab"),
    Say("Reviewer needed another tab for discount-stacking, and asks its agent."),
    Click("discount-stacking", "Ask the agent…"),
    Submit({"Your question": "Which products would sell below cost?"}),
    AcceptRoutine(["discount-rounding", "search-sold-out"]),
    # A refund can't be undone, so each has a card of its own.
    *(Click(f"refund-A-{order}", "1 ·") for order in (20417, 20466, 20512)),
    Click("bottle-recall-email", "Edit…"),
    Submit({"reply_to": "the recall team", "subject": "Safety notice: your Trail 750 needs a new lid"}),
    Submit({"reply_to": "recall@example.com", "Steps that the agent should redo": ["publish-help-article"]}),
    Click("delete-old-photos", "Move to cold storage"),
    Click("drop-legacy-address", "Archive 212"),
    Click("invoice-numbering", "Hand over…"),
    Submit({"Who should decide?": SECOND, "Anything they should know?": "You spoke to the auditor."}),
    Say("Reviewer hands invoice-numbering to Second reviewer, who gets a direct message."),
    ClickInDirectMessage("invoice-numbering", "Own series", by=SECOND),
    Click("delete-dormant-accounts", "Reject…"),
    Submit({"Why?": "Wrong target", "What should the agent do instead?": "Count guest orders as activity."}),
    # Security needs two people to agree, but one to choose the safe option.
    Click("invoice-bucket-access", "Grant invoices/pdf"),
    Click("invoice-bucket-access", "Grant invoices/pdf", by=SECOND),
    Click("remember-me-length", "Keep one day", by=SECOND),
    Click("carrier-rates-down", "Other…"),
    Submit({"Your answer": "Use the last known rate, or €5.90 if it is over a day old."}),
    # Its parameters don't fit on a card, so the first click opens them.
    Click("category-redirects", "Publish the redirects"),
    ClickInModal("Publish the redirects"),
    Say("Reviewer opens Home for the next one."),
    ClickInHome("stock-reservation", "First to start paying"),
    Say("Reviewer allows go test for the task, which also settles the next one."),
    Click("test-cart", "Allow…"),
    Submit({}),
    Await("discount-stacking"),
    ClickInDirectMessage("discount-stacking-answer", "Give the better"),
]
