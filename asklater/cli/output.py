"""Output: tables for people, JSON for programs, and a message and exit code for each fault.

Packets arrive as views. Names and errors that belong to none lose their secrets here.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from asklater.domain.errors import AsklaterError
from asklater.domain.masking import hidden, told_apart
from asklater.domain.text import one_line, prose

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text


# Rich is imported where it is used, since `serve` prints nothing and would keep it in memory.

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask for confirmation.")]

# Wide enough that a script which reads a pipe finds each row on one line.
_PIPE_WIDTH = 1000


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    class Piped(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _PIPE_WIDTH
    return Piped(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def plain(text: str, style: str = "") -> "Text":
    from rich.text import Text

    # A file name or an argument can hold bytes that no encoding will print.
    return Text(prose(hidden(text)).encode(errors="backslashreplace").decode(), style)


def say(text: str, style: str = "") -> None:
    console().print(plain(text, style), soft_wrap=True)


def warn(text: str) -> None:
    console(stderr=True).print(plain(text), soft_wrap=True)


def progress() -> Callable[[str, int, int], None]:
    """Return a function that says how far long work has come, at most once a second."""
    said_at = time.monotonic()

    def report(what: str, done: int, total: int) -> None:
        nonlocal said_at
        if time.monotonic() - said_at >= 1:
            said_at = time.monotonic()
            warn(f"{what}: {done:,} of {max(done, total):,}")

    return report


def print_json(value: object) -> None:
    # ASCII, so that no control code reaches a terminal.
    print(json.dumps(_without_secrets(value), indent=2).replace("\x7f", "\\u007f"))


def _without_secrets(value: object) -> object:
    if isinstance(value, dict):
        names = told_apart({str(name): hidden(str(name)) for name in value})
        return {names[str(name)]: _without_secrets(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_secrets, value))
    return hidden(value) if isinstance(value, str) else value


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(plain(one_line(hidden(cell), 400)) for cell in row))
    _print_trimmed(table)


def print_fields(fields: Iterable[tuple[str, str | None]], stderr: bool = False) -> None:
    """Print labels and values uncut, in two columns, so that no line of a value can pass for a label."""
    from rich.table import Table

    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in fields:
        if value:
            grid.add_row(plain(label), plain(value))
    _print_trimmed(grid, stderr)


def _print_trimmed(table: "Table", stderr: bool = False) -> None:
    """Print a table without Rich's trailing spaces, which wrap badly once it is pasted or paged."""
    from rich.text import Text

    target = console(stderr)
    for segments in target.render_lines(table, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        target.print(line, soft_wrap=True)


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
    """Return the message for an error, or None for a bug, whose traceback is worth having."""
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
