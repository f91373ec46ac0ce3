"""`asklater prune`: old text goes, and the figures stay."""

import re
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from asklater.cli import card
from asklater.cli.failures import confirm
from asklater.cli.output import AsJson, print_json, say, warn
from asklater.domain.text import count, one_line
from asklater.domain.times import iso

if TYPE_CHECKING:
    from asklater.service.admin.pruning import Counts

_WHAT_STAYS = "The audit log is append-only, so its notes and diffs stay. So do the messages in Slack."


def _age(text: str) -> timedelta:
    from asklater.wire.queue import RETENTION

    if not (match := re.fullmatch(r"P?([0-9]{1,4})([DW])", text.strip().upper())):
        raise typer.BadParameter("give up to 9999 days or weeks, such as P90D, 90d or 26w")
    age = timedelta(days=int(match[1]) * (7 if match[2] == "W" else 1))
    if age < RETENTION:
        raise typer.BadParameter(
            f"give at least {RETENTION.days} days, since Redis is rebuilt from decisions up to that age"
        )
    return age


def prune(
    older_than: Annotated[
        timedelta, typer.Option(metavar="DURATION", parser=_age, help="Days or weeks, such as P90D or 26w.")
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask for confirmation.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove the text of old resolved packets, and keep the figures."""
    from asklater.cli.database import service_context
    from asklater.service.admin.pruning import Pruning

    with service_context() as context:
        pruning = Pruning(context, older_than)
        before = f"From before {card.local(pruning.cutoff)}"
        if not (dry_run or yes):
            warn(f"{before}, this removes {_in_words(pruning.plan())}")
            confirm("This can't be undone.", "Nothing was removed.")
        counts = pruning.plan() if dry_run else pruning.run()
        unfinished = pruning.unfinished()
    if as_json:
        print_json(
            {"before": iso(pruning.cutoff), "dry_run": dry_run} | asdict(counts) | {"unfinished": unfinished}
        )
    else:
        say(f"{before}, {'this would remove' if dry_run else 'removed'} {_in_words(counts)}")
        if unfinished:
            say(f"Kept, since their agents have yet to act on them: {one_line(', '.join(unfinished), 4000)}")


def _in_words(counts: "Counts") -> str:
    return (
        f"the text of {count(counts.packets, 'packet')}, and the records of "
        f"{count(counts.refusals, 'refusal')}, {count(counts.threads, 'Slack thread')} and "
        f"{count(counts.digests, 'digest')}.\n"
        f"Still in use, and kept whole: {count(counts.kept, 'old packet')}.\n{_WHAT_STAYS}"
    )
