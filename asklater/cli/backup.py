"""`asklater backup` and `asklater restore`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asklater.cli.card import local
from asklater.cli.output import AsJson, Yes, confirm, print_json, progress, refuse, say, warn
from asklater.domain.text import count, one_line

if TYPE_CHECKING:
    from asklater.runtime.backups import Contents


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it, such as monday.zip.")],
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    as_json: AsJson = False,
) -> None:
    """Copy the database to one file, also while the service runs."""
    from asklater.runtime.backups import back_up
    from asklater.runtime.settings import Settings
    from asklater.storage.database import sqlite_file

    settings = Settings()
    if (own := sqlite_file(settings.database)) and str(file.resolve()).removesuffix("-wal") == str(
        own.resolve()
    ):
        raise refuse(f"{file} is the database itself. Name another file.")
    if file.is_dir() or (file.exists() and not (force and file.is_file())):
        raise refuse(f"{file} already exists. Name another file, or pass --force to replace a file.")
    contents = back_up(settings, file, progress())
    if as_json:
        print_json({"file": str(file), "packets": contents.packets})
    else:
        say(f"Wrote {file}, with {_in_words(contents)}. It holds secrets, so keep it from agents.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `asklater backup` wrote.")],
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Replace the database with a backup. Stop the service first."""
    from asklater.runtime import backups
    from asklater.runtime.settings import Settings

    def ask(backed_up: "Contents", replaced: "Contents | None") -> None:
        warn(f"{file} is sound, and has {_in_words(backed_up)}.")
        warn(
            f"It replaces a database with {_in_words(replaced)}."
            if replaced
            else "No readable database is there now."
        )
        if not yes:
            confirm("What happened since the backup is forgotten.", "Nothing was changed.")

    mended, aside = backups.restore(Settings(), file, ask, progress())
    if as_json:
        print_json(asdict(mended) | {"replaced": aside and str(aside)})
        return
    say("Restored. Start the service, and then the agents.")
    if mended.pending:
        say(f"{count(mended.pending, 'question waits', 'questions wait')} again, and silence approves none.")
    if mended.stale:
        say(
            f"{count(mended.stale, 'approved action')} may have run since, and won't without a new "
            "approval. `asklater list --unfinished` has them."
        )
    if mended.ran_since:
        say(f"These ran since, so don't approve them again: {one_line(', '.join(mended.ran_since), 4000)}")
    say("Repeat any erasure since the backup, and put back any rule that was revoked or pause that began.")
    if aside:
        say(f"What was replaced is in {aside}, which can be restored. Delete it when you are sure.")


def _in_words(contents: "Contents") -> str:
    until = f", up to {local(contents.last_event_at)}" if contents.last_event_at else ""
    return count(contents.packets, "packet") + until
