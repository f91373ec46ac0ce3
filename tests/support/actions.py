"""Packets that carry an action, and the steps of running it."""

from tests.support.packets import packet
from tests.support.rig import action


def email(id, to="SECRET@example.com", **changes):
    return packet(id, action=action("send_email", to=to), **changes)


def step(rig, id, name, **more):
    return rig.send({"id": id, "step": name, "holder": "w1"} | more, "effect")


def leave_unclear(rig, id):
    """Returns the id of the question that follows."""
    step(rig, id, "claim")
    step(rig, id, "unclear", run=1)
    return step(rig, id, "unknown", run=1)["effect"]["question_id"]
