"""`asklater prune`: by age, or to erase what is about one customer."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from asklater.cli.browse import labels_given
from asklater.cli.card import local
from asklater.cli.output import AsJson, Yes, confirm, print_json, progress, say, warn
from asklater.domain.config_values import age_in
from asklater.domain.text import count, one_line
from asklater.domain.times import iso

if TYPE_CHECKING:
    from asklater.service.admin.erasure import Erasure
    from asklater.service.admin.pruning import Counts, Pruning

_EVERYWHERE = (
    "Ids, and the names of tasks, agents, tools and reviewers, stay: the audit log's hashes cover them. So "
    "do hashes of the text, against which a guess at a short value could be checked.",
    "Backups, exports, the service's log (ids and labels) and what agents have kept are out of reach.",
)


def _age(text: str) -> timedelta:
    try:
        return age_in(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def prune(
    older_than: Annotated[
        timedelta | None,
        typer.Option(metavar="DURATION", parser=_age, help="Days or weeks, such as P90D or 26w."),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Erase what has this label, in Redis and Slack too."),
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="Erase this task's packets, in the same way.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also erase decisions that their agents have yet to act on.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count what would go.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Remove the text of old packets, or erase one customer's. The figures stay."""
    from asklater.cli.database import service_context
    from asklater.service.admin.erasure import Erasure
    from asklater.service.admin.pruning import Pruning

    if not (older_than or label or task):
        raise typer.BadParameter("give --older-than, --label or --task")
    if force and not (label or task):
        raise typer.BadParameter("goes only with --label or --task", param_hint="--force")
    with service_context() as context:
        work: Erasure | Pruning
        if older_than and not (label or task):
            work = Pruning(context, older_than)
        else:
            work = Erasure(context, labels_given(label or []), task, older_than, even_unfinished=force)
        which = f"From before {local(work.cutoff)}" if older_than else "Of the packets that match"
        if not (dry_run or yes):
            warn(f"{which}, this removes {_in_words(work.plan())}")
            confirm("This can't be undone.", "Nothing was removed.")
        counts = work.plan() if dry_run else work.run(progress())
        unfinished, pending = work.unfinished(), work.pending()
        beyond = [*_beyond_reach(work, dry_run), *_EVERYWHERE]
    if as_json:
        left = {"unfinished": unfinished, "pending": pending, "beyond_reach": beyond}
        print_json({"before": iso(work.cutoff), "dry_run": dry_run} | asdict(counts) | left)
        return
    say(f"{which}, {'this would remove' if dry_run else 'removed'} {_in_words(counts)}")
    if unfinished:
        how = " (--force erases them, unless they are running)" if label or task else ""
        say(f"Kept, since their agents have yet to act on them{how}: {one_line(', '.join(unfinished), 4000)}")
    if pending:
        say(f"Still pending, so decide them and run this again: {one_line(', '.join(pending), 4000)}")
    say("\n".join(["Not removed:", *(f"- {each}" for each in beyond)]))


def _in_words(counts: "Counts") -> str:
    records = (
        (counts.refusals, "refusal"),
        (counts.threads, "Slack thread"),
        (counts.digests, "digest"),
    )
    also = ", ".join(count(number, noun) for number, noun in records if number)
    return (
        f"the text of {count(counts.packets, 'packet')} and {count(counts.events, 'audit event')}"
        f"{also and f', and the records of {also}'}.\n"
        f"Still in use, and kept whole: {count(counts.kept, 'packet')}."
    )


def _beyond_reach(work: "Erasure | Pruning", dry_run: bool) -> Iterator[str]:
    from asklater.cli.database import wait_until
    from asklater.runtime.settings import Settings
    from asklater.service.admin.erasure import Erasure
    from asklater.storage.database import sqlite_file

    database = work.context.database
    if dry_run or not database.forget_free_pages():
        how = "VACUUM" if database.is_sqlite else "VACUUM FULL, and its archived logs expire"
        yield f"Old copies can stay in the database's free pages, until you run {how}."
    file = sqlite_file(str(database.engine.url))
    folder = file.parent if file else Settings().data_dir
    if kept := sorted(each.name for each in folder.glob("*before-restore-*")):
        yield f"The databases that a restore replaced, in {folder}. Delete them: {', '.join(kept)}"
    if not isinstance(work, Erasure):
        yield "The messages in Slack stay, and --label no longer finds these packets."
        return
    if not (dry_run or wait_until(work.has_reached_redis_and_slack)):
        yield "Redis or Slack still has some of it. The service removes that as soon as it reaches them."
    if fixed := work.messages_that_cant_be_edited():
        yield f"Slack refuses to edit {count(fixed, 'message')} with these cards. Delete them there."
    if notes := work.notes_in_shared_tasks():
        yield f"{count(notes, 'note')} by agents, in tasks that have other packets too. --task erases them."
    yield "Slack keeps notifications, private replies, and earlier versions of a message if it is set to."
    yield "Redis keeps a receipt that nobody has read for an hour, and its own files until it rewrites them."
