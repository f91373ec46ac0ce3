"""Decisions that nobody has acted on."""

import re
from enum import StrEnum

_GATED_ID = re.compile(r"(.+)-[0-9a-f]{32}(\.[0-9a-f]{32})?-[0-9]+(\+[0-9a-f]{12})*", re.DOTALL)


class Unfinished(StrEnum):
    """Most pressing first. The values are stored, and public."""

    STALE = "stale"
    DEAD_LETTER = "dead_letter"
    UNRUN = "unrun"  # approved, and its agent is known to use `perform`
    NO_WORKER = "no_worker"  # stored from the decision on, and reported only while no worker is there


def id_prefix(tool: str) -> str:
    return re.sub(r"[^\w.-]", "_", tool[:100], flags=re.ASCII)


def is_gated(packet_id: str, tool: str) -> bool:
    """For stored packets without `uses_ledger`. A guard's or a gate's id says as much."""
    stem = _GATED_ID.fullmatch(packet_id)
    return stem is not None and stem[1] in (tool[:100], id_prefix(tool))
