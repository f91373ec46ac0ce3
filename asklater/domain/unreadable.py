"""What stands in for a stored packet that no longer passes validation, so that it harms only itself."""

import json
from contextlib import suppress
from typing import Any

from asklater.domain.packet import RETURNED_FIELDS, Option, Packet, Recommendation
from asklater.domain.validation import sound_fields


class StandIn(Packet):
    """It has no action, and neither its options nor its default go ahead."""


def stand_in(body: str, option_keys: list[str], is_pending: bool, **known: Any) -> StandIn:
    """`option_keys` and `known` are what the row's other columns say of the packet."""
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
