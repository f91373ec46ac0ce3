"""Notices to reviewers: a pause, a flood, unfinished work or an absence."""

from collections.abc import Sequence
from datetime import UTC, datetime

from asklater.blocks import outcomes
from asklater.blocks.frame import Act, Frame, alert, mention, mentions
from asklater.blocks.kit import (
    Json,
    button,
    confirm,
    local_time,
    markup,
    plain,
    section,
    small_lines,
    small_print,
)
from asklater.domain.absence import Cover, spelled
from asklater.domain.config_values import ANYONE
from asklater.domain.ledger import Unfinished
from asklater.domain.pauses import OPERATOR, Pause
from asklater.domain.posts import Holding, Post
from asklater.domain.text import count, one_line
from asklater.domain.view import View

_PAUSES_SHOWN, _PAUSES_LISTED = 3, 6
_MEANWHILE = "You can still decide. Actions wait, and silence takes the safe option."
_UNFINISHED = {
    Unfinished.STALE: ("approval ran out unused", "approvals ran out unused"),
    Unfinished.DEAD_LETTER: ("branch couldn't be resumed", "branches couldn't be resumed"),
    Unfinished.UNRUN: ("approved action hasn't run", "approved actions haven't run"),
    Unfinished.NO_WORKER: ("decision has no worker", "decisions have no worker"),
}


def digest_warnings(post: Post[View], frame: Frame) -> list[Json]:
    return [*paused(post.pauses, frame), *_flooding(post), *_unfinished(post)]


def paused(pauses: Sequence[Pause], frame: Frame) -> list[Json]:
    return [block for each in pauses[-_PAUSES_SHOWN:] for block in _pause(each, frame)] + _earlier(
        pauses[:-_PAUSES_SHOWN]
    )


def holding(holdings: Sequence[Holding], frame: Frame) -> list[Json]:
    """Draw each pause with the actions that it holds, and a button that lifts it."""
    blocks: list[Json] = []
    for pause, first, total in holdings[-_PAUSES_LISTED:]:
        goes_on = (
            f"{count(total, 'approved action')} will go on." if total else "It holds no approved action now."
        )
        check = confirm("Lift this pause?", f"{one_line(str(pause.target), 200)}: {goes_on}", "Lift")
        line, by = _pause(pause, frame, 120)
        lift = button("Lift", f"{Act.LIFT}:0", pause.key, confirm=check)
        blocks += [line | {"accessory": lift, "block_id": frame.origin.block_id(f"pause-{len(blocks)}")}, by]
        held = [
            f"• {one_line(each.packet.question, 60)} ({one_line(each.question.task_id, 20)})"
            for each in first
        ]
        more = [f"…and {total - len(first):,} more"] if total > len(first) else []
        blocks += (
            [small_lines([f"It holds {count(total, 'approved action')}:", *held, *more])] if total else []
        )
    return blocks + _earlier(holdings[:-_PAUSES_LISTED])


def _pause(pause: Pause, frame: Frame, room: int = 300) -> list[Json]:
    who = frame.names([pause.by]) if pause.is_by_a_member else "the operator"
    return [
        section(
            plain(f"⏸️ Paused: {one_line(str(pause.target), room // 2)} — {one_line(pause.reason, room)}")
        ),
        small_print(markup(f"By {who} · {local_time(pause.at)} · {_MEANWHILE}")),
    ]


def _earlier(pauses: Sequence[object]) -> list[Json]:
    return [small_print(markup(f"…and {count(len(pauses), 'earlier pause')}"))] if pauses else []


def unpaused(content: Json) -> tuple[str, list[Json]]:
    who = "The operator" if content["by"] == OPERATOR else mention(content["by"])
    whose = "the operator's" if content["maker"] == OPERATOR else "your"
    line = f"▶️ {who} lifted {whose} pause, so what it held goes on."
    return line, [section(markup(line)), small_print(plain(f"{content['pause']} — {content['reason']}", 500))]


def _flooding(post: Post[View]) -> list[Json]:
    agents = ", ".join(f"{one_line(name, 60)} ({number:,})" for name, number in post.content["flooding"])
    return [section(plain(f"🌊 A flood of questions from {agents}."))] if agents else []


def _unfinished(post: Post[View]) -> list[Json]:
    if not (owed := post.content.get("unfinished")):
        return []
    counts = [count(n, *words) for kind, words in _UNFINISHED.items() if (n := owed["counts"].get(kind))]
    lines = [_line(record) for record in post.unfinished]
    if len(lines) == sum(owed["counts"].values()) and not any(each.unfinished for each in post.unfinished):
        return [section(markup("📭 What was unfinished has since been seen to.")), small_lines(lines)]
    if pipelines := [one_line(name, 60, exact=True) for name in owed["pipelines"] if name]:
        lines.append(f"No worker is running for the pipeline {', '.join(pipelines)}.")
    lines.append("The operator finds these with asklater list --unfinished.")
    return [section(markup(f"📭 *Unfinished:* {' · '.join(counts)}")), small_lines(lines)]


def _line(record: View) -> str:
    state = (outcomes.effect(record) or "✔️ Picked up").partition(". ")[0]
    return f"{state} — {one_line(record.packet.question, 70)} ({one_line(record.id, 200)})"


def log_head(post: Post[View]) -> list[Json]:
    """Draw the audit log's head: an anchor outside the database, for `asklater verify --head`."""
    head = post.content.get("log_head")
    return [small_print(markup(f"Audit log head `{head}`"))] if head else []


_MOST_ROUTES = 10
_MOST_NAMES = 10


def leaving(until: datetime, covers: Sequence[Cover]) -> tuple[str, list[Json]]:
    """Draw the reply to a reviewer who goes away. `until` is in their time zone."""
    text = (
        f"You are away, and count as back on *{spelled(until)} at {until:%H:%M}* ({until.tzinfo}). "
        "Until then you get no mentions, direct messages or hand-overs. You can still decide, "
        "and `/escalations back` ends it early."
    )
    blocks = [section(markup(text))]
    for cover in covers[:_MOST_ROUTES]:
        blocks += ([_route(cover.route)] if len(covers) > 1 else []) + [section(markup(_who_covers(cover)))]
    if covers[_MOST_ROUTES:]:
        blocks.append(small_print(plain(f"…and {len(covers) - _MOST_ROUTES} more of your routes.")))
    return text, blocks


def backup_heading(post: Post[View], frame: Frame) -> tuple[str, list[Json]]:
    """Draw the heading that tells a backup that every reviewer is away.

    With no cards it is the notice that the absence has begun, which needs no @channel.
    """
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
