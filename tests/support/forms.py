"""Filling in an Office's forms as a reviewer does."""

from asklater.sandbox import text_of
from asklater.service.review.edits import CHECKS
from tests.support.office import REVIEWER
from tests.support.packets import packet

DRAFT = {
    "to": "client@example.com",
    "subject": "Renewal terms",
    "body": "Hello,\nthe price is 900 a year.\nBye",
}


def calling(params=DRAFT, id="p-1", tool="send_email", schema=None, **changes):
    action = {"tool": tool, "params": params, "option_key": "a"} | (
        {"params_schema": schema} if schema else {}
    )
    return packet(id, action=action, **changes)


def inputs(office, user=REVIEWER):
    """The open form's input blocks, by label."""
    return {b["label"]["text"]: b for b in office.slack.modal(user).blocks if b["type"] == "input"}


def fill_in(office, values, user=REVIEWER):
    """Submit the open form, and return its errors by label."""
    blocks = inputs(office, user)
    CHECKS.finish_warming_up()
    ack = office.submit({blocks[label]["block_id"]: value for label, value in values.items()}, user)
    errors = ack.payload.get("errors", {})
    return {
        label: errors[block["block_id"]] for label, block in blocks.items() if block["block_id"] in errors
    }


def pick(office, item, packet_id="p-1", user=REVIEWER):
    """Choose from a card's menu, posting a digest first if it has no card yet."""
    if office.card(packet_id)[0] is None:
        office.digest()
    office.click(item, packet_id, user)


def modal_text(office, user=REVIEWER):
    return text_of(office.slack.modal(user))
