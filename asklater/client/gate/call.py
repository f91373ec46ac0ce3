"""A tool call, and the packet that asks about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from asklater.domain.follow_up import Pieces, answered
from asklater.domain.packet import LONGEST_CONTEXT
from asklater.domain.text import cut

RUN, SKIP = "run", "skip"
# Not a packet's own fields: they fill its two options and its recommendation.
WORDING = ("reason", "confidence", "if_run", "if_skipped")


@dataclass(frozen=True)
class Call:
    """`fields` go into the packet. `answer` replies to a reviewer's question on the packet `follows`."""

    tool: str
    params: Mapping[str, Any]
    fields: Mapping[str, Any]
    schema: Mapping[str, Any] | None = None
    description: str = ""
    answer: str | None = None
    follows: str | None = None
    evidence_for_answer: Pieces = ()
    needs_review: bool = True
    folder: str | None = None
    authorised_by: str = RUN  # another key, for a bare packet

    def packet(self, packet_id: str) -> dict[str, Any]:
        said: dict[str, Any] = {
            "raised_by": "agent",
            "blast_radius": (
                f"The agent didn't say. Whatever {self.tool} does with these parameters takes effect."
            ),
            "already_tried": [],
            "reversible": False,
            "timeout": "P3D",  # outlasts a weekend without digests
            "default_action": "take_safe_option",
            "reason": "The agent chose this call as its next step.",
            "confidence": "medium",
            "if_run": "It runs once, with the parameters shown.",
            "if_skipped": "Nothing runs, and the agent is told so.",
        } | self.bare_packet(packet_id)
        reason, confidence, if_run, if_skipped = map(said.pop, WORDING)
        choice = {
            "options": [
                {"key": RUN, "description": "Run it", "consequence": if_run},
                {"key": SKIP, "description": "Don't run it", "consequence": if_skipped},
            ],
            "recommendation": {"option_key": RUN, "confidence": confidence, "reason": reason},
            "safe_option_key": SKIP,
        }
        return choice | said

    def bare_packet(self, packet_id: str) -> dict[str, Any]:
        """The call and its own fields, for an adapter that has other defaults."""
        packet: dict[str, Any] = {"question": self.question, "context": self.summary or None}
        packet |= {name: value for name, value in self.fields.items() if value is not None}
        packet = {name: value for name, value in packet.items() if value is not None}
        # These often quote an argument, whose length the author can't foresee.
        for name, limit in (("question", 280), ("context", LONGEST_CONTEXT)):
            if isinstance(text := packet.get(name), str):
                packet[name] = cut(text.encode(errors="replace").decode(), limit)
        action: dict[str, Any] = {"tool": self.tool, "option_key": self.authorised_by, "params": self.params}
        action |= {"uses_ledger": True} | ({"folder": self.folder} if self.folder else {})
        action |= {"params_schema": self.schema} if self.schema else {}
        action |= {} if self.needs_review else {"ledger_only": True}
        packet |= {"id": packet_id, "action": action}
        if self.follows and self.answer is not None:
            return answered(packet, self.follows, self.answer, self.evidence_for_answer)
        return packet

    @property
    def question(self) -> str:
        return str(self.fields.get("question") or f"Run {self.tool}?")

    @property
    def summary(self) -> str:
        """The first paragraph of the tool's description."""
        return " ".join(self.description.strip().split("\n\n")[0].split())
