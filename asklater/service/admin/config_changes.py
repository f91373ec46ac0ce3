"""What another config would change, in the settings and for the packets that wait."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from asklater.domain.config import Config
from asklater.domain.limits import beyond_limits
from asklater.domain.record import Record
from asklater.domain.ruling import History, on_silence
from asklater.domain.text import count, one_line
from asklater.service.context import Context
from asklater.storage import records


@dataclass(frozen=True)
class Changes:
    """The names are public: `asklater reload --json` prints them."""

    settings: dict[str, dict[str, Any]]  # by path, with `from` and `to`
    pending: int
    effects: dict[str, int]  # on how many pending packets

    def in_words(self) -> list[str]:
        lines = [
            f"{path}: {_brief(each['from'])} → {_brief(each['to'])}" for path, each in self.settings.items()
        ]
        return lines + self.effects_in_words()

    def effects_in_words(self) -> list[str]:
        waiting = count(self.pending, "pending packet")
        lines = [f"{number:,} of {waiting} will {effect}." for effect, number in self.effects.items()]
        return lines or [f"Nothing changes for the {waiting}." if self.pending else "No packet is pending."]


def changes_to(context: Context, config: Config) -> Changes:
    before, after = (dict(_leaves(each.model_dump(mode="json"))) for each in (context.config, config))
    paths = [path for path in before | after if before.get(path) != after.get(path)]
    effects, pending, seq = Counter[str](), 0, 0
    while True:
        with context.database.read() as db:
            if not (batch := records.pending_after(db, seq, 500)):
                break
        effects.update(effect for each in batch for effect in _effects(each, context.config, config))
        pending, seq = pending + len(batch), batch[-1].seq
    return Changes(
        {path: {"from": before.get(path), "to": after.get(path)} for path in paths}, pending, dict(effects)
    )


def _effects(record: Record, old: Config, new: Config) -> Iterator[str]:
    was, tool, before = record.risk, record.question.tool, on_silence(record, old, History())
    record.tighten(new)
    risk, left, route = record.risk, old.route(was.route), new.route(record.risk.route)
    if risk.route != was.route:
        yield f"move from the route {was.route} to {risk.route}"
    if route.channel != left.channel:
        yield f"be posted in {route.channel} from now on"
    if set(route.reviewers) != set(left.reviewers):
        yield f"be decided by {', '.join(route.reviewers)}"
    if vars(route.digest.schedule) != vars(left.digest.schedule):
        yield "get other digest times"
    if risk.irreversible != was.irreversible:
        yield "count as irreversible"
    elif risk.must_escalate != was.must_escalate:
        yield "become must-escalate"
    if risk.approvals != was.approvals:
        yield f"need {risk.approvals} approvals"
    if not route.can_gather(risk.approvals):
        yield "need more approvals than there are reviewers"
    if tool and beyond_limits(new, tool, record.params) and not beyond_limits(old, tool, record.params):
        yield "exceed a tool's limits, and need an edit to be approved"
    if (outcome := on_silence(record, new, History()).outcome) != before.outcome:
        yield f"end as {outcome} on silence"


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _leaves(each, f"{path}.{name}" if path else name)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for index, each in enumerate(value):
            yield from _leaves(each, f"{path}[{index}]")
    elif value not in (None, []):
        yield path, value


def _brief(value: Any) -> str:
    return "not set" if value is None else one_line(json.dumps(value, ensure_ascii=False), 200)
