"""What asklater posts in Slack, as data."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Generic, NamedTuple

from asklater.domain.pauses import Pause
from asklater.domain.record import R
from asklater.domain.view import View


class Kind(StrEnum):
    DIGEST = "digest"
    PAGE = "page"  # the cards that another message had no room for
    URGENT = "urgent"
    LAST_CALL = "last_call"
    FLOOD = "flood"  # urgent packets beyond those that a route can attend to
    HANDOVER = "handover"
    FOLLOW_UP = "follow_up"  # an agent's answer, for the reviewer who asked
    NEXT = "next"  # a task's next question, for the reviewer who has just answered one
    RETURN = "return"  # what came for a reviewer alone while they were away
    BACKUP = "backup"
    SPRINT = "sprint"
    UNPAUSED = "unpaused"  # for whoever made a pause that someone else has lifted


def is_direct(channel: str) -> bool:
    """Whether a channel is a person's id, which a direct message has in place of one."""
    return channel.startswith(("U", "W"))


class Topic(StrEnum):
    """Why the next digest reports an event, most pressing first."""

    DEAD_LETTER = "dead_letter"
    INTERRUPTED = "interrupted"
    UNREADABLE = "unreadable"
    LOST_CLICK = "lost_click"
    RESTORED = "restored"
    OUTAGE = "outage"
    DELETED = "deleted"
    UNDONE = "undone"
    PAUSED = "paused"
    REVOKED = "revoked"
    NEVER_SHOWN = "never_shown"
    TIMEOUT = "timeout"
    DENIED = "denied"
    OVER_BUDGET = "over_budget"
    OVER_QUOTA = "over_quota"
    PRECEDENT = "precedent"
    STANDING_ANSWER = "standing_answer"
    NEVER_ESCALATE = "never_escalate"
    NOTE = "note"
    ALLOWED_BY_REVIEWER = "allowed_by_reviewer"
    ALLOWED = "allowed"


@dataclass(frozen=True)
class ReportLine(Generic[R]):
    topic: str
    record: R | None
    detail: dict[str, Any]
    follow_up: bool = False


@dataclass(frozen=True)
class Waiting:
    """Counts of the packets that waited on a route when its digest opened, and still do."""

    total: int = 0
    urgent: int = 0
    irreversible: int = 0
    first_deadline: datetime | None = None


@dataclass(frozen=True)
class Post(Generic[R]):
    """All that is needed to draw one message."""

    kind: str
    route: str
    cards: list[R]
    content: dict[str, Any] = field(default_factory=dict)
    report: list[ReportLine[R]] = field(default_factory=list)
    left: int = 0  # cards still waiting here and in the thread
    in_thread: int = 0  # cards in the thread
    routine_in_thread: list[R] = field(default_factory=list)  # on pages that have been posted
    spot_checks: list[R] = field(default_factory=list)
    seq: int = 0
    waiting: Waiting = Waiting()
    listed: list[R] = field(default_factory=list)  # the first cards, here and in the thread
    ended: dict[str, int] = field(default_factory=dict)  # how many cards were decided, timed out or withdrawn
    is_page_of_digest: bool = False
    moved: int = 0  # cards that are left out, as its readers no longer review them
    pauses: list[Pause] = field(default_factory=list)  # these two are as they were when the digest opened
    unfinished: list[R] = field(default_factory=list)


@dataclass(frozen=True)
class QueuePage(Generic[R]):
    """Part of a reviewer's queue. Its first packet may have been decided since it was turned to."""

    records: list[R]
    earlier: int  # how many wait before it
    total: int


class Holding(NamedTuple):
    """A pause, with the approved actions that wait for its end."""

    pause: Pause
    first: list[View]
    total: int
