"""Faults. Expected refusals, such as "over budget", are values and not exceptions."""


class AsklaterError(Exception):
    """The root of every exception that asklater raises. Its text is written for a person."""


class SetupError(AsklaterError):
    """Something that the operator must fix before a command can run."""
