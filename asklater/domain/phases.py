"""The phases of a packet's life, and the moves between them."""

from enum import StrEnum


class Phase(StrEnum):
    """Where a packet stands. From `approved` on, the value is also the public state of its action."""

    WAITING = "waiting"
    CHOSEN = "chosen"  # a reviewer's choice can still be undone
    CLOSED = "closed"  # decided, with nothing to run
    APPROVED = "approved"
    EXECUTING = "executing"
    RECONCILING = "reconciling"  # the agent is to check whether it ran
    ESCALATED = "escalated"  # a person is asked whether it ran
    COMMITTED = "committed"
    FAILED = "failed"
    STALE = "stale"


# The database has a copy, which a trigger enforces, so a change here needs a migration.
TRANSITIONS: dict[Phase, dict[Phase, str]] = {
    Phase.WAITING: {
        Phase.CHOSEN: "a click",
        Phase.CLOSED: "decided with no action to run",
        Phase.APPROVED: "approved with no time to undo",
    },
    Phase.CHOSEN: {
        Phase.WAITING: "undone",
        Phase.CLOSED: "final, with no action to run",
        Phase.APPROVED: "final",
    },
    Phase.CLOSED: {},
    Phase.APPROVED: {
        Phase.EXECUTING: "claimed",
        Phase.STALE: "the approval no longer holds",
        Phase.COMMITTED: "settled, or reported late",
        Phase.FAILED: "settled",
    },
    Phase.EXECUTING: {
        Phase.COMMITTED: "it ran",
        Phase.FAILED: "it had no effect",
        Phase.RECONCILING: "an unclear error, or a lost lease",
        Phase.ESCALATED: "the fifth lost lease",
        Phase.APPROVED: "handed back unstarted",
        Phase.STALE: "the agent's own check said no",
    },
    Phase.RECONCILING: {
        Phase.COMMITTED: "it had run",
        Phase.EXECUTING: "it hadn't, or its runner is alive",
        Phase.ESCALATED: "the agent can't tell",
        Phase.FAILED: "it had no effect",
        Phase.APPROVED: "handed back, or paused",
        Phase.STALE: "the approval no longer holds",
    },
    Phase.ESCALATED: {
        Phase.COMMITTED: "it had run",
        Phase.APPROVED: "run it again",
        Phase.FAILED: "settled, or reported late",
        Phase.STALE: "reported late",
    },
    Phase.STALE: {Phase.COMMITTED: "settled, or reported late", Phase.FAILED: "settled"},
    Phase.FAILED: {Phase.COMMITTED: "reported late"},
    Phase.COMMITTED: {},
}

UNDER_WAY = (Phase.EXECUTING, Phase.RECONCILING)
UNRESOLVED = (Phase.RECONCILING, Phase.ESCALATED)


def check_move(source: Phase, target: Phase) -> None:
    if source != target and target not in TRANSITIONS[source]:
        raise RuntimeError(f"a packet can't go from {source} to {target}")
