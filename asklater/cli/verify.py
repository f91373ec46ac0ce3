"""`asklater verify`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from asklater.cli.failures import refuse
from asklater.cli.output import AsJson, print_json, say
from asklater.domain.errors import SetupError
from asklater.domain.text import count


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
    from asklater.service.reporting.verification import Export, verify_database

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
            found = verify_database(context.database, head)
    if as_json:
        details = vars(found) | {"masked": masked or None}
        print_json({"ok": not found.problem} | {name: v for name, v in details.items() if v is not None})
    if found.problem:
        hint = " An export with --sprint has gaps, and can't be verified." * bool(
            file and "removed" in found.problem
        )
        raise refuse(f"{found.problem} The chain holds for {count(found.events, 'event')}.{hint}")
    if not as_json:
        say(f"The chain holds for all {count(found.events, 'event')}{f', and has {head}' if head else ''}.")
        say(f"Its head is {found.head}.")
        if masked:
            say(f"The details of {count(masked, 'event')} are masked, and so weren't checked.")
