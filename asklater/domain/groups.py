"""Grouping alike packets, so that one answer can serve them all."""

import json
from collections.abc import Hashable, Iterable

from asklater.domain.config import Config
from asklater.domain.decision import question_key
from asklater.domain.packet import position_in
from asklater.domain.text import canonical, visible
from asklater.domain.view import View

# With these, one of Slack's views holds every member's parameters.
LARGEST_GROUP = 20
_HEAVIEST_MEMBER = 10_000  # bytes, about as it is drawn and sent


_SHOWN = {"question", "context", "options", "recommendation", "already_tried", "blast_radius"}
_PROGRAMS = {"command", "cmd", "argv", "args", "program", "script", "code", "sql"}


def gathered(records: Iterable[View], config: Config, *, in_runs: bool = False) -> list[list[View]]:
    """Group alike packets where each group's first member stood. `in_runs` joins only neighbours."""
    groups: list[list[View]] = []
    by_key: dict[Hashable, list[list[View]]] = {}
    for record in records:
        key = _key(record) if config.review.group_alike else None
        candidates = by_key.setdefault(key, []) if key else []
        if in_runs:
            candidates[:] = [each for each in candidates[-1:] if each is groups[-1]]
        group = next((g for g in candidates if len(g) < LARGEST_GROUP and _is_close(g[0], record)), None)
        if group is None:
            groups.append(group := [])
            candidates.append(group)
        group.append(record)
    return groups


def with_steps_together(records: Iterable[View]) -> list[View]:
    """Sort calls that run in order into that order, where the most pressing of them stood."""
    places: dict[Hashable, int] = {}

    def place(record: View) -> tuple[int, int]:
        step = position_in(record.packet.sequence)
        owner = (record.question.spenders[0], step.first) if step else record.seq
        return places.setdefault(owner, len(places)), step.number if step else 0

    return sorted(records, key=place)


def _key(view: View) -> Hashable | None:
    """Return the key that alike packets share, or None for a packet that needs its own card.

    No decision changes it, so a posted group stays one.
    """
    if isinstance(view.shown_packet, bytes):  # too crowded for a group, and costly to unpack
        return None
    packet, asked, risk, review = view.packet, view.question, view.risk, view.review
    is_special = asked.urgent or asked.about_seq or asked.pruned or review.assignee or review.edit.number
    if (
        is_special
        or packet.evidence
        or packet.background
        or packet.sequence
        or risk.approvals > 1
        or view.unreadable
    ):
        return None
    shown = json.dumps([packet.model_dump(include=_SHOWN), view.params], indent=2, ensure_ascii=False)
    if len(json.dumps(visible(shown))) > _HEAVIEST_MEMBER:
        return None
    shared = (asked.key, risk.route, risk.irreversible, asked.confidence, asked.recommended_key)
    options = (packet.safe_option_key, *(option.key for option in packet.options))
    if (action := packet.action) is None:
        return shared, options, question_key(packet)
    # Only the call's own option may be worded differently, or one button could mean two things.
    others = tuple(option.description for option in packet.options if option.key != action.option_key)
    # Several people's coding agents can share a name and a folder's path, but not a task.
    place = (canonical(action.folder), action.folder and asked.task_id)
    # One word can turn a command into another, and what can't be undone deserves a look of its own.
    exact = {name for name in view.fingerprints if risk.irreversible or name.lower() in _PROGRAMS}
    same = frozenset((name, value if name in exact else None) for name, value in view.fingerprints.items())
    asker = (asked.raised_by, packet.question) if risk.irreversible or exact else None
    return shared, options, others, place, asker, action.tool, action.option_key, same


def _is_close(first: View, other: View) -> bool:
    differences = len(first.fingerprints.items() - other.fingerprints.items())
    return differences <= max(3, len(first.fingerprints) // 2)
