"""Where a card is drawn, and the identifiers that its controls carry.

Posted buttons must keep working, so these spellings can be added to but never changed.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from asklater.domain.config import Config
from asklater.domain.config_values import ANYONE
from asklater.domain.view import View

# Slack has refused messages from about 11,000 characters, and documents no limit.
ROOM = 8000
LEAST_ROOM = 2000


class Act(StrEnum):
    """The kinds of action id. An id is its kind, a colon and an argument."""

    CHOOSE = "choose"  # the option's index; the value is one packet's reference, or each of a group's
    CONFIRM = "confirm"  # the same, but it first shows the whole group
    UNDO = "undo"  # nothing; the value is references
    CONTROL = "control"  # a MenuItem's name; the value is a reference, a dot and the packet's extensions
    REVIEW = "review"  # a Move
    READ = "read"  # the page of the whole packet
    TURN = "turn"  # a Direction
    MENU = "menu"  # nothing; the chosen item's value is a packet's reference, a dot and the item's name
    BULK = "bulk"  # nothing; the value is the references of the routine cards that were shown
    GRADE = "grade"  # the number of the digest's message or 0, a colon, and right or wrong
    ACCEPT = "accept"  # nothing; the value is the reference of a packet that got the answer
    REVOKE = "revoke"  # the standing answer's number
    LIFT = "lift"  # nothing; the value is a pause's key


@dataclass(frozen=True)
class MenuItem:
    name: str  # also the callback id of its form, if it opens one
    label: str
    offered: Callable[[View], bool]
    has_button: bool = field(default=False, kw_only=True)  # beside the menu, and not in it


class Move(StrEnum):
    """The ways into `Review all`, and through it."""

    ALL = "all"  # the value is the number of the packet to start after, or 0
    FROM = "from"  # or of the one to start at
    EACH = "each"  # the references of a group
    BACK = "back"
    SKIP = "skip"


class Direction(StrEnum):
    AFTER = "after"  # the value is the number of the page's packet
    BEFORE = "before"


class Surface(StrEnum):
    POST = "post"
    QUEUE = "queue"
    ONE = "one"
    MODAL = "modal"
    HOME = "home"
    REVIEW = "review"


@dataclass(frozen=True)
class Origin:
    """The view that holds a control. Only posts are in the outbox; the others are redrawn after a click."""

    surface: str = Surface.POST

    def block_id(self, name: object) -> str:
        return f"{self.surface}.0.{name}"

    @classmethod
    def read(cls, block_id: str) -> "Origin":
        """Read the origin from a block id, which may be one that Slack made up."""
        surface = block_id.partition(".")[0]
        return cls(surface if surface in list(Surface) else Surface.ONE)


@dataclass(frozen=True)
class Frame:
    config: Config
    now: datetime
    menu: Sequence[MenuItem]
    origin: Origin = Origin()
    room: int = ROOM
    # Naming someone in a new message would notify them. An edit of it doesn't.
    quiet: bool = False
    to: Sequence[str] = ()  # the people and groups that a post mentions
    in_bulk: Callable[[View], bool] = lambda _: False  # whether a bulk button may cover this card
    plain: Collection[int] = ()  # the packets whose rich text Slack has refused

    def names(self, people: Iterable[str]) -> str:
        return " and ".join("a reviewer" if self.quiet else mention(person) for person in people)


def mention(reviewer: str) -> str:
    return f"<!subteam^{reviewer}>" if reviewer.startswith("S") else f"<@{reviewer}>"


def mentions(reviewers: Iterable[str]) -> str:
    # Beyond this many, a user group is the tool; the section must stay within its limit.
    return " ".join([mention(reviewer) for reviewer in reviewers if reviewer != ANYONE][:50])


def alert(reviewers: Collection[str]) -> str:
    """Mention the reviewers for what can't wait. Unlike @channel, @here would miss all who are away."""
    return f"{mentions(reviewers)} {'<!channel>' if ANYONE in reviewers else ''}".strip()
