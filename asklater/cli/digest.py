"""`asklater digest`: ask the running service for a digest, and follow what becomes of it."""

import time
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from asklater.cli.failures import REFUSED
from asklater.cli.output import AsJson, print_json, say, warn
from asklater.domain.config import Route
from asklater.domain.text import count

if TYPE_CHECKING:
    from sqlalchemy import Row

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class _Progress:
    route: str
    channel: str
    state: str  # not_started, sending, refused, empty or posted
    cards: int = 0
    waiting: int = 0
    error: str | None = None

    @property
    def done(self) -> bool:
        return self.state in ("empty", "posted")


def digest(
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for the service and Slack.")
    ] = 15,
    as_json: AsJson = False,
) -> None:
    """Make the running service post a digest now, on every route."""
    from asklater.cli.database import service_context
    from asklater.service.notify.digest_slots import request_digest
    from asklater.storage import digests

    with service_context() as context:
        routes = context.config.all_routes
        slot = request_digest(context, routes)
        give_up_at = time.monotonic() + timeout
        while True:
            with context.database.read() as db:
                rows = {row.route: row for row in digests.progress(db, slot)}
            found = [_progress(route, rows.get(name)) for name, route in routes.items()]
            if all(each.done or each.state == "refused" for each in found) or time.monotonic() >= give_up_at:
                break
            time.sleep(_POLL_SECONDS)
    if as_json:
        print_json([asdict(each) for each in found])
    if not rows:
        warn(
            f"No service is running on the database at {context.database.location}: nothing took the "
            f"request within {timeout:g} s. Start `asklater serve`, and it will post this digest."
        )
    elif not as_json:
        for each in found:
            (say if each.done else warn)(f"{each.route} ({each.channel}): {_in_words(each)}")
    if not all(each.done for each in found):
        raise typer.Exit(REFUSED)


def _progress(route: Route, row: "Row[Any] | None") -> _Progress:
    if row is None:
        return _Progress(route.name, route.channel, "not_started")
    if row.channel is None or (row.gone and not row.error and not row.ts):
        return _Progress(route.name, route.channel, "empty")
    error = None if row.ts else row.error
    # A rate limit passes by itself within moments, so it is worth waiting out.
    state = "posted" if row.ts else "refused" if error and "ratelimited" not in error else "sending"
    return _Progress(route.name, row.channel, state, row.content["cards"], row.content["waiting"], error)


def _in_words(progress: _Progress) -> str:
    if progress.state == "empty":
        return "nothing to post."
    if progress.state == "posted":
        if not progress.cards:
            return "posted a report of what was settled; nothing is waiting."
        more = progress.waiting - progress.cards
        return f"posted {count(progress.cards, 'card')}" + (f"; {more:,} more must wait." if more else ".")
    if progress.state == "refused":
        return f"Slack didn't take it ({str(progress.error).rstrip('.')}). The service keeps trying."
    return f"not posted yet ({progress.error or 'Slack is slow or busy'}). The service keeps trying."
