"""Reading a packet back from its row, and standing in for one that no longer passes."""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from asklater.domain.packet import RETURNED_FIELDS, Option, Packet, Recommendation
from asklater.domain.validation import sound_fields


def read_packet(body: str) -> Packet:
    return Packet.model_validate(json.loads(body))


def is_crowded(body: str) -> bool:
    """Whether JSON has so many values that, once read, it takes twenty times its size. Few such are kept."""
    return len(body) > 4000 and body.count(",") + body.count("[") > 2000


read_lately = lru_cache(maxsize=8)(read_packet)


class StandIn(Packet):
    """It has no action, and neither its options nor its default go ahead."""


def stand_in(body: str, option_keys: list[str], is_pending: bool, **known: Any) -> StandIn:
    """Build a stand-in for a stored packet that no longer passes, from what its row's other columns say."""
    salvaged: dict[str, Any] = {}
    with suppress(ValueError, TypeError, RecursionError):
        salvaged = sound_fields(json.loads(body), *RETURNED_FIELDS)
    keys = dict.fromkeys([*option_keys, "first", "second"])
    choices = (("Take no action", "The agent goes on without it"), ("Abort the branch", "The agent stops"))
    if not is_pending:
        choices = (("(unreadable)", "Unknown"),) * 2
    options = [
        Option(key=key, description=what, consequence=then)
        for key, (what, then) in zip(keys, choices, strict=False)
    ]
    return StandIn.model_construct(
        question="The stored copy of this question can't be read.",
        options=options,
        recommendation=Recommendation(
            option_key=options[0].key, confidence="low", reason="It can't be checked"
        ),
        already_tried=[],
        blast_radius="Unknown",
        timeout="P1D",
        default_action="take_safe_option",
        **known,
        **salvaged,
    )
