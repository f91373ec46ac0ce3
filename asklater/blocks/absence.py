"""What is said about a reviewer's absence."""

from collections.abc import Sequence
from datetime import UTC, datetime

from asklater.blocks.frame import Frame, alert, mentions
from asklater.blocks.kit import Json, local_time, markup, plain, section, small_print
from asklater.domain.absence import Cover, spelled
from asklater.domain.config_values import ANYONE
from asklater.domain.posts import Post
from asklater.domain.text import one_line
from asklater.domain.view import View

_MOST_ROUTES = 10
_MOST_NAMES = 10


def leaving(until: datetime, covers: Sequence[Cover]) -> tuple[str, list[Json]]:
    """`until` is in the reader's time zone."""
    text = (
        f"You are away, and count as back on *{spelled(until)} at {until:%H:%M}* ({until.tzinfo}). "
        "Until then you get no mentions, direct messages or hand-overs. You can still decide, "
        "and `/escalations back` ends it early."
    )
    blocks = [section(markup(text))]
    for cover in covers[:_MOST_ROUTES]:
        blocks += [_route(cover.route)] * (len(covers) > 1) + [section(markup(_who_covers(cover)))]
    if covers[_MOST_ROUTES:]:
        blocks.append(small_print(plain(f"…and {len(covers) - _MOST_ROUTES} more of your routes.")))
    return text, blocks


def backup_heading(post: Post[View], frame: Frame) -> tuple[str, list[Json]]:
    """With no cards it is the notice that the absence has begun, which needs no @channel."""
    until = datetime.fromtimestamp(post.content["away_until"], UTC)
    when = local_time(until, "{date_short} {time}")
    then = (
        f"The backup may decide this. {alert(frame.to)}"
        if post.cards
        else "As the backup, you get the urgent and must-escalate questions. The others wait, "
        f"and none goes ahead on silence. {mentions(frame.to)}"
    )
    line = f"🌴 *Every reviewer is away until {when}.* {then}".strip()
    return line, [section(markup(line)), _route(post.route)]


def _route(name: str) -> Json:
    return small_print(plain(f"Route: {one_line(name, 100)}"))


def _who_covers(cover: Cover) -> str:
    if ANYONE in cover.reviewers:
        return "Anyone in the channel covers. An urgent card alerts the whole channel, which includes you."
    if cover.reviewers:
        return f"Covering for you: {_names(cover.reviewers)}."
    backup = (
        f"The backup is told, and gets the urgent and must-escalate ones: {_names(cover.backups)}."
        if cover.backups
        else "No backup reviewer is there either."
    )
    return f"*No other reviewer is here*, so questions wait, and none goes ahead on silence. {backup}"


def _names(people: Sequence[str]) -> str:
    more = f" and {len(people) - _MOST_NAMES} more" if people[_MOST_NAMES:] else ""
    return "anyone in its channel" if ANYONE in people else mentions(people[:_MOST_NAMES]) + more
