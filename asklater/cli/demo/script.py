"""What the reviewers do in `asklater demo --headless`, in order."""

from asklater.cli.demo.stage import SECOND
from asklater.cli.demo.steps import Click, ClickInModal, RejectDirectly, Step

SCRIPT: list[Step] = [
    Click("wallet-payments-failing", "Hide the wallet button"),
    Click("bottle-recall-email", "Send the email"),
    Click("delete-old-photos", "Move to cold storage"),
    Click("drop-legacy-address", "Archive 212"),
    Click("invoice-numbering", "Own series"),
    RejectDirectly("dormant-accounts-rejected", "wrong_target", "Guest orders and gift cards are activity."),
    # Security needs two people to agree, but one to choose the safe option.
    Click("invoice-bucket-access", "Grant invoices/pdf"),
    Click("invoice-bucket-access", "Grant invoices/pdf", by=SECOND),
    Click("remember-me-length", "Keep one day", by=SECOND),
    Click("search-sold-out", "Show them last"),
    Click("discount-stacking", "Give the better"),
    Click("discount-rounding", "Round each line"),
    Click("carrier-rates-down", "Use the last known rate"),
    # Its parameters don't fit on a card, so the first click opens them.
    Click("category-redirects", "Publish the redirects"),
    ClickInModal("Publish the redirects"),
    Click("stock-reservation", "First to start paying"),
]
