"""Faults that an agent may want to catch."""

from asklater.domain.errors import AsklaterError


class Unreachable(AsklaterError):
    """Redis, or the service behind it, gave no answer. Making the same call again is safe."""


class WaitTimeout(AsklaterError, TimeoutError):
    """`wait` ran out of time. The packet itself is unaffected."""


class ActionFailed(AsklaterError):
    """Raise this from `run` when you know that the action had no effect. Any other exception is unclear."""
