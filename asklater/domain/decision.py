"""A decision, and the keys that tell one action or question from another."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from asklater.domain.config import Budget
from asklater.domain.keys import scoped
from asklater.domain.packet import Packet
from asklater.domain.reasons import Explained, Reason
from asklater.domain.risk import Risk
from asklater.domain.status import Outcome, Source
from asklater.domain.text import canonical, fingerprint
from asklater.domain.times import parse_duration

LONGEST_WAIT_TO_BE_SHOWN = timedelta(days=7)
COMMAND_LINE = "the command line"


@dataclass(frozen=True)
class Decision(Explained):
    outcome: str
    source: str
    reason: Reason
    option_key: str | None = None
    by: tuple[str, ...] = ()
    reason_class: str | None = None
    note: str | None = None
    standing_answer: int | None = None
    bulk: bool = False  # accepted together with other routine ones
    detail: str = ""  # for the reason's words
    # These two take effect with the decision, and aren't stored with it.
    used_rules: Sequence[str] = ()  # the keys of the rules whose uses are counted
    allows: dict[str, Any] | None = (
        None  # from `Allow…`: the `rules`, and their `seconds` for the whole agent
    )


TASK_CANCELLED = Decision(Outcome.WITHDRAWN, Source.AGENT, Reason.TASK_CANCELLED)


def approves(packet: Packet, risk: Risk, decision: Decision) -> bool:
    """Whether a decision approves the packet's action. Whether that may run later is for `judge`."""
    if packet.action is None or decision.outcome != Outcome.OPTION:
        return False
    needs_person = risk.irreversible or risk.must_escalate
    return decision.option_key == packet.action.option_key and (
        decision.source in (Source.HUMAN, Source.RULE) or not needs_person
    )


def first_deadline(packet: Packet, raised_at: datetime, starts_when_shown: bool) -> datetime:
    deadline = raised_at + parse_duration(packet.timeout)
    return deadline + LONGEST_WAIT_TO_BE_SHOWN if starts_when_shown else deadline


def remaining_budget(budget: Budget, task_spent: int, run_spent: int | None) -> int | None:
    """Return the questions left, or None if unlimited. `run_spent` is None for a packet outside any run."""
    left = [] if budget.per_task == "unlimited" else [budget.per_task - task_spent]
    if run_spent is not None and budget.per_run != "unlimited":
        left.append(budget.per_run - run_spent)
    return max(min(left), 0) if left else None


def action_key(packet: Packet, key: str | None, edited: dict[str, Any] | None = None) -> str | None:
    """Return a key that two packets share if they propose the same call in the same task and plan."""
    if packet.action is None:
        return None
    params = packet.action.params if edited is None else edited
    return fingerprint(
        canonical([scoped(key, packet.task_id), packet.plan_version, packet.action.tool, params])
    )


def question_key(packet: Packet) -> str:
    """Return a key that two packets share if they ask the same, case, spacing and option order aside."""

    def plain(text: str) -> str:
        return " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip("?.! ")

    options = sorted(
        [option.key, plain(option.description), plain(option.consequence)] for option in packet.options
    )
    action = packet.action and [packet.action.tool, packet.action.params, packet.action.option_key]
    return fingerprint(canonical([plain(packet.question), options, action]))


def params_fingerprint(params: dict[str, Any]) -> str:
    return fingerprint(canonical(params))
