"""What a reviewer must know before deciding anything: a pause, a flood, and approved work that isn't done."""

from collections.abc import Sequence

from asklater.blocks import outcomes
from asklater.blocks.frame import Frame, mention
from asklater.blocks.kit import Json, local_time, markup, plain, section, small_lines, small_print
from asklater.domain.pauses import OPERATOR, Pause
from asklater.domain.posts import Post
from asklater.domain.text import count, one_line
from asklater.domain.unfinished import Unfinished
from asklater.domain.view import View

_PAUSES_SHOWN = 3
_MEANWHILE = "You can still decide. Actions wait, and silence takes the safe option."
_UNFINISHED = {
    Unfinished.STALE: ("approval ran out unused", "approvals ran out unused"),
    Unfinished.DEAD_LETTER: ("branch couldn't be resumed", "branches couldn't be resumed"),
    Unfinished.UNRUN: ("approved action hasn't run", "approved actions haven't run"),
    Unfinished.NO_WORKER: ("decision has no worker", "decisions have no worker"),
}


def in_digest(post: Post[View], frame: Frame) -> list[Json]:
    return [*paused(post.pauses, frame), *_flooding(post), *_unfinished(post)]


def paused(pauses: Sequence[Pause], frame: Frame) -> list[Json]:
    blocks = []
    for pause in pauses[-_PAUSES_SHOWN:]:
        who = frame.names([pause.by]) if pause.is_by_a_member else "the operator"
        blocks += [
            section(plain(f"⏸️ Paused: {one_line(str(pause.target), 150)} — {one_line(pause.reason, 300)}")),
            small_print(markup(f"By {who} · {local_time(pause.at)} · {_MEANWHILE}")),
        ]
    if more := len(pauses[:-_PAUSES_SHOWN]):
        blocks.append(small_print(markup(f"…and {count(more, 'earlier pause')}")))
    return blocks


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
    """An anchor outside the database, for `asklater verify --head`."""
    head = post.content.get("log_head")
    return [small_print(markup(f"Audit log head `{head}`"))] if head else []
