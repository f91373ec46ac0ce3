"""What the reviewers do in `asklater demo --headless`, in order."""

from asklater.cli.demo.stage import SECOND
from asklater.cli.demo.steps import (
    AcceptRoutine,
    Await,
    Click,
    ClickInDirectMessage,
    ClickInHome,
    ClickInModal,
    ClickInQueue,
    ReviewAll,
    Say,
    Step,
    Submit,
)

SCRIPT: list[Step | Await] = [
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
    Await("discount-stacking"),
    ClickInDirectMessage("discount-stacking-answer", "Give the better"),
]
