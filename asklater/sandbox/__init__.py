"""A small local Slack, for the demo and for tests."""

from asklater.sandbox.driver import Sandbox
from asklater.sandbox.limits import problems, view_problems
from asklater.sandbox.model import Ack, Call, InputRefused, Message, NoAck, View
from asklater.sandbox.reading import controls, text_of

__all__ = [
    "Ack",
    "Call",
    "InputRefused",
    "Message",
    "NoAck",
    "Sandbox",
    "View",
    "controls",
    "problems",
    "text_of",
    "view_problems",
]
