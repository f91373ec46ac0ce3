"""The commands on the whole history: `export` and `verify`."""

import csv
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from asklater.cli.output import BROKEN_PIPE, AsJson, print_json, progress, refuse, say, warn
from asklater.domain.errors import SetupError
from asklater.domain.text import count, prose
from asklater.insights.sprints import no_such_sprint

# A spreadsheet that splits at semicolons or tabs can start a cell after those, or after a line's end.
_FORMULA = re.compile(r"""(?:\A|(?<=[;\t\n]))(?=(?:[^\S\t\n]|")*[=+\-@＝＋－＠])""")


class What(StrEnum):
    DECISIONS = "decisions"
    AUDIT = "audit"


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            "write a date or a time, as in 2027-01-04 or 2027-01-04T09:00+01:00"
        ) from None


def export(
    what: Annotated[What, typer.Argument(case_sensitive=False, help="What to write.")] = What.DECISIONS,
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="By default jsonl, or csv for a .csv file."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Instead of standard output.")
    ] = None,
    sprint: Annotated[str | None, typer.Option(help="Only this sprint's.")] = None,
    since: Annotated[
        datetime | None,
        typer.Option(parser=_moment, metavar="TIME", help="Only from this date or time on; UTC by default."),
    ] = None,
) -> None:
    """Write decisions or the audit log as JSON Lines or CSV."""
    from asklater.cli.database import service_context
    from asklater.service.reporting import export, metrics

    source, fields = {
        What.DECISIONS: (export.decisions, export.DECISION_FIELDS),
        What.AUDIT: (export.audit_events, export.AUDIT_FIELDS),
    }[what]
    form = form or (Format.CSV if output and output.suffix.lower() == ".csv" else Format.JSONL)
    with service_context() as context:
        if sprint is not None and sprint not in (names := metrics.sprint_names(context)):
            raise refuse(no_such_sprint(names))
        rows = source(context, sprint, since)
        if output is None or str(output) == "-":
            _print(rows, fields, form)
            return
        database = context.database
        if database.is_sqlite and output.exists() and output.samefile(str(database.engine.url.database)):
            raise SetupError(f"{output} is the database itself. Give --output another file.")
        with output.open("w", encoding="utf-8", newline="") as file:
            written = _write(rows, fields, form, file)
    warn(f"Wrote {count(written, 'row')} to {output}.")


def _print(rows: Iterable[dict[str, Any]], fields: Sequence[str], form: Format) -> None:
    try:
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
        _write(rows, fields, form, sys.stdout)
        sys.stdout.flush()
    except BrokenPipeError:
        # `| head` is an ordinary way to look at an export, so it gets no message.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(BROKEN_PIPE) from None


def _write(rows: Iterable[dict[str, Any]], fields: Sequence[str], form: Format, file: TextIO) -> int:
    table, written = csv.writer(file), 0
    if form is Format.CSV:
        table.writerow(fields)
    for row in rows:
        if form is Format.CSV:
            table.writerow(map(_cell, row.values()))
        else:
            file.write(_json(row) + "\n")
        written += 1
    return written


def _json(value: object) -> str:
    # ASCII, so that no control code reaches a terminal.
    return json.dumps(value).replace("\x7f", "\\u007f")


def _cell(value: object) -> str:
    if value is None:
        return ""
    return _FORMULA.sub("'", prose(value) if isinstance(value, str) else _json(value))


def _hash(text: str | None) -> str | None:
    digits = text and text.strip(" `\r\n").lower()
    if digits is not None and not re.fullmatch("[0-9a-f]{8,64}", digits):
        raise typer.BadParameter("give 8 to 64 hexadecimal digits, as at the foot of a digest")
    return digits


def verify(
    head: Annotated[
        str | None,
        typer.Option(
            metavar="HASH", callback=_hash, help="A hash that the chain must hold, as from a digest."
        ),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", help="Check this export, and not the database.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check that no event of the audit log was changed or removed."""
    from asklater.cli.database import service_context
    from asklater.service.reporting.export import Export, verify_database

    masked = 0
    if file:
        try:
            with file.open(encoding="utf-8-sig") as lines:
                export = Export(lines)
                found, masked = export.verify(head), export.masked
        except UnicodeDecodeError:
            raise SetupError(f"{file} isn't UTF-8 text. Unpack it, or save it as UTF-8.") from None
    else:
        with service_context() as context:
            found = verify_database(context.database, head, progress())
    if as_json:
        details = vars(found) | {"masked": masked or None}
        print_json({"ok": not found.problem} | {name: v for name, v in details.items() if v is not None})
    if found.problem:
        hint = (
            " An export with --sprint has gaps, and can't be verified."
            if file and "removed" in found.problem
            else ""
        )
        raise refuse(f"{found.problem} The chain holds for {count(found.events, 'event')}.{hint}")
    if not as_json:
        say(f"The chain holds for all {count(found.events, 'event')}{f', and has {head}' if head else ''}.")
        say(f"Its head is {found.head}.")
        if masked:
            say(f"The details of {count(masked, 'event')} are masked or erased, and so weren't checked.")
