"""`asklater digest`: ask the running service for a digest, and follow what becomes of it."""

import time
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from asklater.cli.output import REFUSED, AsJson, print_json, say, warn
from asklater.domain.config import Route
from asklater.domain.config_values import DIRECT
from asklater.domain.posts import is_direct
from asklater.domain.text import count

if TYPE_CHECKING:
    from sqlalchemy import Row

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class _Progress:
    route: str
    channel: str
    state: str  # not_started, sending, refused, empty, away or posted
    cards: int = 0
    waiting: int = 0
    error: str | None = None

    @property
    def done(self) -> bool:
        return self.state in ("empty", "away", "posted")


def digest(
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for the service and Slack.")
    ] = 15,
    as_json: AsJson = False,
) -> None:
    """Make the running service post a digest now, on every route."""
    from asklater.cli.database import service_context
    from asklater.service.notify.digests import request_digest
    from asklater.storage import digests

    with service_context() as context:
        routes = context.config.all_routes
        slot = request_digest(context, routes)
        give_up_at = time.monotonic() + timeout
        while True:
            with context.database.read() as db:
                rows = digests.progress(db, slot)
            found = [
                _progress(each, [row for row in rows if row.route == name]) for name, each in routes.items()
            ]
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


def _progress(route: Route, rows: "list[Row[Any]]") -> _Progress:
    """Return how a route's digest stands.

    A direct digest has a row for each reviewer. It is posted once all were tried and one has it.
    """
    from asklater.service.notify.slack_messages import ALL_AWAY

    if not (posts := [row for row in rows if row.channel and (row.ts or row.error or not row.gone)]):
        return _Progress(route.name, route.channel, "empty" if rows else "not_started")
    first, unposted = posts[0], [row for row in posts if not row.ts]
    channel = DIRECT if is_direct(first.channel) else first.channel
    errors = [
        (f"{row.channel}: " if is_direct(row.channel) else "") + row.error for row in unposted if row.error
    ]
    if errors == [ALL_AWAY]:
        state, errors = "away", []
    # A rate limit passes by itself within moments, so it is worth waiting out.
    elif any(not row.error or "ratelimited" in row.error for row in unposted):
        state = "sending"
    else:
        state = "posted" if len(unposted) < len(posts) else "refused"
    error = "; ".join(each.rstrip(".") for each in errors) if errors[1:] else next(iter(errors), None)
    return _Progress(route.name, channel, state, first.content["cards"], first.content["waiting"], error)


def _in_words(progress: _Progress) -> str:
    if progress.state == "empty":
        return "nothing to post."
    if progress.state == "away":
        return "not posted, as every reviewer is away."
    error = (progress.error or "").rstrip(".")
    if progress.state == "posted":
        missed = f" It didn't reach {error}." if error else ""
        if not progress.cards:
            return f"posted a report of what was settled; nothing is waiting.{missed}"
        more = progress.waiting - progress.cards
        return (
            f"posted {count(progress.cards, 'card')}{f'; {more:,} more must wait' if more else ''}.{missed}"
        )
    if progress.state == "refused":
        then = "The next digest tries again." if progress.channel == DIRECT else "The service keeps trying."
        return f"Slack didn't take it ({error}). {then}"
    return f"not posted yet ({progress.error or 'Slack is slow or busy'}). The service keeps trying."
