"""Faults that an agent may want to catch."""

from asklater.domain.errors import AsklaterError
from asklater.domain.ledger import Effect
from asklater.domain.status import Status


class Unreachable(AsklaterError):
    """Redis or the service gave no answer. Making the same call again is safe."""


class WaitTimeout(AsklaterError, TimeoutError):
    """`wait` ran out of time. The packet itself is unaffected."""


class ActionFailed(AsklaterError):
    """The error for `run` to raise when the action surely had no effect. Any other exception is unclear."""


class Parked(AsklaterError):
    """A guarded call must wait. End this run of the branch, and run it again when the decision comes.

    `id` is the packet's. `state` is `pending`, or the state of an effect whose outcome is still open.
    """

    def __init__(self, id: str, state: str = "pending", why: str = "", revision: int = 0) -> None:
        """Note why the call is parked. `revision` is that of a decision that can't be acted on yet."""
        super().__init__(id, state, why, revision)
        usual = "waits for a decision" if state == "pending" else f"may have run already ({state})"
        self.id, self.state, self.why, self.revision = id, state, why or usual, revision

    def __str__(self) -> str:
        advice = "Don't repeat it or work around it; go on with other work, or stop."
        return f"The call {self.id} {self.why}. {advice}"


class NotStarted(AsklaterError):
    """The error that `run` raises when it knows that nothing began. The approval stands. Internal."""


class NotPerformed(AsklaterError):
    """A guarded call is over and had no effect: `effect.state` is `not_approved`, `stale` or `failed`."""

    def __init__(self, text: str, status: Status, effect: Effect, can_ask_again: bool) -> None:
        super().__init__(text, status, effect, can_ask_again)
        self.id, self.status, self.effect, self.can_ask_again = effect.id, status, effect, can_ask_again

    def __str__(self) -> str:
        return str(self.args[0])


class StepRefused(AsklaterError):
    """The service found fault with a step of `perform`. Internal: programs catch AsklaterError."""

    def __init__(self, text: str, codes: list[str | None]) -> None:
        super().__init__(text, codes)
        self.codes = codes

    def __str__(self) -> str:
        return str(self.args[0])
