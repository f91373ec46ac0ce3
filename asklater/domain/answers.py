"""What a reviewer can say to a packet, and what comes of it."""

from dataclasses import dataclass
from enum import Enum, auto

from asklater.domain.record import Record

# After these the agent may propose the same action again.
OPEN_ENDED_REASONS = ("not_now", "needs_information")
REASON_CLASSES = (
    "wrong_target",
    "wrong_parameters",
    "not_now",
    "against_policy",
    "needs_information",
    "other",
)


@dataclass(frozen=True)
class Person:
    id: str
    outsider: bool = False  # from another workspace, in a shared channel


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
        return cls(record.seq, record.fingerprint[:12], record.detail("edits", 0))

    @classmethod
    def read(cls, text: str) -> "Ref":
        try:
            seq, fingerprint, edits = text.split(".")[:3]
            return cls(int(seq[:18]), fingerprint, int(edits))
        except ValueError:
            return cls(0, "")

    def __str__(self) -> str:
        return f"{self.seq}.{self.fingerprint}.{self.edits}"


@dataclass(frozen=True)
class Choose:
    index: int


@dataclass(frozen=True)
class Reject:
    reason_class: str
    note: str = ""


Answer = Choose | Reject


class Verdict(Enum):
    ALLOWED = auto()
    DECIDED = auto()
    COUNTED = auto()  # one of several approvals
    ALREADY_COUNTED = auto()
    ALREADY_DECIDED = auto()
    TOO_LATE = auto()
    NOT_A_REVIEWER = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Result:
    """`record` is there only for those who may see it."""

    verdict: Verdict
    record: Record | None = None

    @property
    def took_effect(self) -> bool:
        return self.verdict in (Verdict.DECIDED, Verdict.COUNTED)
