"""What a reviewer can say to a packet, and what comes of it."""

from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto
from typing import Generic

from asklater.domain.limits import Conflict
from asklater.domain.packet import option_number
from asklater.domain.record import Edit, R, Record
from asklater.domain.status import Outcome, Source

NEEDS_INFORMATION = "needs_information"
# After these the agent may propose the same action again.
OPEN_ENDED_REASONS = ("not_now", NEEDS_INFORMATION)
REASON_CLASSES = (
    "wrong_target",
    "wrong_parameters",
    "not_now",
    "against_policy",
    NEEDS_INFORMATION,
    "other",
)
LONGEST_NOTE = 3000
MOST_EXTENSIONS = 3
TASK_ALLOWANCE, LONGEST_ALLOWANCE = timedelta(days=7), timedelta(days=30)
# A view is redrawn only this long after a click, so a double tap can't land on a card that slid into place.
STILLNESS = timedelta(seconds=0.6)


@dataclass(frozen=True)
class Person:
    id: str
    outsider: bool = False  # from another company, in a shared channel


@dataclass(frozen=True)
class Ref:
    """What a button carries. Its form is stored in Slack, so it can grow but never change.

    The fingerprint keeps a button from an earlier database off the packet that now has its number.
    """

    seq: int
    fingerprint: str
    edits: int = 0  # how often the parameters had been edited when this was drawn

    @classmethod
    def of(cls, record: Record) -> "Ref":
        return cls(record.seq, record.question.fingerprint[:12], record.review.edit.number)

    @classmethod
    def read(cls, text: str) -> "Ref":
        try:
            seq, fingerprint, edits = text.split(".")[:3]
            return cls(int(seq[:18]), fingerprint, int(edits))
        except ValueError:
            return cls(0, "")

    def names(self, record: Record) -> bool:
        return (self.seq, self.fingerprint) == (record.seq, Ref.of(record).fingerprint)

    def __str__(self) -> str:
        return f"{self.seq}.{self.fingerprint}.{self.edits}"


@dataclass(frozen=True)
class Choose:
    index: int


@dataclass(frozen=True)
class Reject:
    reason_class: str
    note: str = ""


@dataclass(frozen=True)
class WriteIn:
    text: str


@dataclass(frozen=True)
class Allow:
    """Approve the call, and add rules for its like: in its task, or in all its agent's for a `lifetime`."""

    shown: str  # the content key of the rules that the reviewer read
    lifetime: timedelta | None = None


Answer = Allow | Choose | Reject | WriteIn | Edit


def as_note(text: str) -> str:
    # Neither a database nor an agent takes a NUL or half a surrogate pair.
    return text.replace("\0", "").encode(errors="replace").decode().strip()


def takes_write_in(record: Record) -> bool:
    """Whether a packet takes a written answer.

    One person's words mustn't stand in for a choice that needs several. An action is safe from them.
    """
    return record.risk.approvals == 1 or record.packet.action is not None


def takes_edit(record: Record) -> bool:
    return record.packet.action is not None and record.question.about_seq is None


def takes_more_time(record: Record) -> bool:
    return (
        record.waiting
        and record.packet.extendable is not False
        and record.review.extensions < MOST_EXTENSIONS
    )


def repeats(record: Record, person: Person, answer: Answer) -> bool:
    """Whether a person has already given this answer, so that it is only their second tap."""
    decision, packet = record.as_chosen.decision, record.packet
    if not (decision and decision.source == Source.HUMAN and person.id in decision.by):
        return False
    match answer:
        case Choose(index):
            return option_number(packet, decision.option_key) == index + 1
        case Reject(reason_class, note):
            return (decision.reason_class, decision.note or "") == (reason_class, note)
        case WriteIn(text):
            return decision.outcome == Outcome.WRITE_IN and decision.note == text
    return packet.action is not None and decision.option_key == packet.action.option_key


def is_routine(record: Record) -> bool:
    needs_attention = (
        record.risk.irreversible
        or record.risk.must_escalate
        or record.review.assignee
        or record.review.undone
        or record.question.urgent
    )
    return record.waiting and record.question.confidence == "high" and not needs_attention


class Verdict(Enum):
    ALLOWED = auto()
    DECIDED = auto()
    COUNTED = auto()  # one of several approvals
    ALREADY_COUNTED = auto()
    RECORDED = auto()  # this person has given this very answer before
    ALREADY_DECIDED = auto()
    ALREADY_CHOSEN = auto()  # someone's choice is held, and may yet be taken back
    TOO_LATE = auto()
    UNDONE = auto()
    TOO_LATE_TO_UNDO = auto()
    NOT_YOURS = auto()
    NOTHING_TO_UNDO = auto()
    CHANGED = auto()  # in some way that leaves it waiting, which the result's `words` say
    EDITED_SINCE = auto()  # the view that was answered showed earlier parameters
    CONFLICT = auto()
    HANDED_OVER = auto()
    FLAGGED = auto()
    GRADED = auto()
    NOT_A_REVIEWER = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Result(Generic[R]):
    """What came of a reviewer's request. `record` is there only for people who may see it."""

    verdict: Verdict
    record: R | None = None
    conflicts: tuple[Conflict, ...] = ()
    words: str = ""  # for the reviewer, in place of the verdict's usual sentence; never an agent's text
    was_so: bool = False  # things were as asked already

    @property
    def is_a_repeat(self) -> bool:
        return self.was_so or self.verdict in (Verdict.RECORDED, Verdict.ALREADY_COUNTED)

    @property
    def took_effect(self) -> bool:
        """Whether things are as the person asked, by this request or by the same one before it."""
        return self.verdict in (
            Verdict.DECIDED,
            Verdict.RECORDED,
            Verdict.COUNTED,
            Verdict.HANDED_OVER,
            Verdict.UNDONE,
            Verdict.CHANGED,
        )


def needs_confirming(record: Record, key: str) -> bool:
    return record.risk.irreversible and key != record.packet.safe_option_key
