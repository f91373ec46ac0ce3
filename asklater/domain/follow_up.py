"""The packet with which an agent answers a reviewer's question."""

from collections.abc import Mapping, Sequence
from typing import Any

from asklater.domain.evidence import LONGEST_TEXT, Evidence, pieces_in
from asklater.domain.packet import LONGEST_CONTEXT
from asklater.domain.text import cut

Pieces = Sequence[Evidence | Mapping[str, Any]]


def answered(packet: Mapping[str, Any], follows: str, answer: str, evidence: Pieces = ()) -> dict[str, Any]:
    """The answer leads the context, and what that pushes out is kept as evidence. The id is left as it is."""
    whole = "\n\n".join(filter(None, [answer.strip(), packet.get("context")]))
    context, pieces = cut(whole, LONGEST_CONTEXT), _listed(evidence) + _listed(packet.get("evidence"))
    if context != whole:
        pieces.insert(
            0, {"kind": "log", "title": "The whole answer and context", "text": cut(whole, LONGEST_TEXT)}
        )
    return {**packet, "follows": follows, "context": context} | ({"evidence": pieces} if pieces else {})


def _listed(given: Any) -> list[Any]:
    """As plain data, which a workflow's history or a graph's checkpoint can hold."""
    pieces = given if isinstance(given, tuple) else pieces_in(given)
    return [each.model_dump(exclude_unset=True) if isinstance(each, Evidence) else each for each in pieces]
