"""The one place where a fault becomes a message and an exit code."""

import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from asklater.cli.output import warn
from asklater.domain.errors import AsklaterError
from asklater.domain.text import one_line

REFUSED = 1  # the command ran, and the answer is no
CANNOT_RUN = 2  # as for a wrong option
INTERRUPTED = 130
BROKEN_PIPE = 141


class ExplainingGroup(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except KeyboardInterrupt:
            warn("Interrupted.")
            raise typer.Exit(INTERRUPTED) from None
        except BrokenPipeError:
            # Python flushes once more as it exits, which would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            warn("Stopped, because the output was closed.")
            raise typer.Exit(BROKEN_PIPE) from None
        except (typer.Exit, typer.Abort):
            raise
        except Exception as error:
            if (message := _explain(error)) is None:
                raise
            warn(message)
            raise typer.Exit(CANNOT_RUN) from None


def refuse(message: str) -> typer.Exit:
    warn(message)
    return typer.Exit(REFUSED)


def confirm(caution: str, otherwise: str) -> None:
    try:
        if typer.confirm(f"{caution} Go ahead?", err=True):
            return
    except typer.Abort:
        warn("")
    raise refuse(f"{otherwise} Answer y, or pass --yes, to confirm.")


def _explain(error: Exception) -> str | None:
    """None for a bug, whose traceback is worth having."""
    if isinstance(error, AsklaterError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."

    from redis import RedisError
    from sqlalchemy import exc

    from asklater.storage.database import cause_of

    if isinstance(error, RedisError):
        return (
            f"Can't use Redis ({one_line(str(error), 300).rstrip('.')}). "
            "Start `asklater serve`, or check ASKLATER_REDIS_URL."
        )
    if isinstance(error, exc.DBAPIError | exc.TimeoutError):
        return f"Can't use the database ({cause_of(error)}). Check ASKLATER_DATABASE_URL."
    return None
