"""Past decisions, in the shapes that metrics and suggestions are computed from."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from asklater.domain.record import Record
from asklater.domain.status import Outcome
from asklater.domain.text import content_key
from asklater.domain.view import View


class Tally(NamedTuple):
    """A count of packets that are alike in all that a figure depends on. The names are those of columns."""

    packets: int
    escalated: bool
    outcome: str | None
    source: str | None
    overridden: bool | None
    approved: bool
    urgent: bool
    must_escalate: bool
    confidence: str
    bulk: bool | None
    other_tab: bool | None
    grade: str | None
    effect_state: str | None
    resumed: str | None
    has_action: bool
    was_shown: bool
    outlived_by_digest: bool  # its deadline came before the digest that it was due in


class Evidence(NamedTuple):
    """One answer that a person gave by itself, and not in bulk."""

    seq: int
    route: str
    category: str | None
    question_key: str
    option_key: str | None
    overridden: bool
    irreversible: bool
    must_escalate: bool
    decided_by: list[str]
    decided_at: datetime
    grade: str | None
    tool: str | None
    edited: bool = False


@dataclass(frozen=True)
class StandingAnswer:
    seq: int
    route: str
    question_key: str
    option_key: str
    example_seq: int
    accepted_by: str
    accepted_at: datetime
    expires_at: datetime
    state: str
    ended_at: datetime | None
    # Of an allowance: its `rule`, `agent` and any `task`. Its `question_key` is then one of `scopes_of`.
    terms: dict[str, Any] | None = None

    @property
    def subject(self) -> tuple[str, str, str]:
        """What it is about. Of several with the same, only the newest can be restored."""
        return self.route, self.question_key, content_key(self.terms)

    def state_at(self, now: datetime) -> str:
        return "expired" if self.state == ACTIVE and self.expires_at <= now else self.state


class Ending(NamedTuple):
    """Who stopped a standing answer."""

    by: str
    graded_id: str | None  # the packet whose Wrong suspended it, where that was recorded


class ListedRule(NamedTuple):
    answer: StandingAnswer
    example: View
    ending: Ending | None
    restorable: bool
    uses: int = 0


def scopes_of(record: Record) -> tuple[str, str]:
    """Return the keys under which allowances for this packet's task, and for its agent, are filed."""
    asked = record.question
    return content_key([asked.key, asked.raised_by, asked.task_id]), content_key([asked.key, asked.raised_by])


def can_be_graded(record: Record) -> bool:
    """Whether a packet's decision can be graded. Figures leave out withdrawals and inquiries."""
    return (
        record.outcome not in (None, Outcome.WITHDRAWN, Outcome.UNASKED) and record.question.about_seq is None
    )


ACTIVE, SUSPENDED, REVOKED = "active", "suspended", "revoked"
RIGHT, WRONG = "right", "wrong"
