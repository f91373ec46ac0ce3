"""What the terminal says as branches resume, and the count at the end."""

from collections import Counter
from os.path import commonprefix

from rich.text import Text

from asklater.cli.demo.stage import Stage
from asklater.cli.output import console, plain, print_table, say
from asklater.domain.answers import NEEDS_INFORMATION
from asklater.domain.status import Outcome, Source, State, Status
from asklater.domain.text import count, one_line
from asklater.domain.view import View

_VALUE = 60
_SOURCES: dict[str | None, str] = {
    Source.TIMEOUT: "timed out",
    Source.OVER_BUDGET: "over budget",
    Source.NEVER_ESCALATE: "never escalated",
    Source.PRECEDENT: "rejected before",
    Source.AGENT: "by the agent",
}


def print_resumed(stage: Stage, status: Status) -> None:
    record = stage.record(status.id or "")
    if record is None or status.status == State.INVALID:
        _print_line("", status.id or "", "is invalid", "red", "; ".join(map(str, status.errors)))
        return
    people = " and ".join(stage.slack.user(person).name for person in status.decided_by)
    why = people if status.source == Source.HUMAN else _SOURCES.get(status.source, str(status.source))
    why += ", in bulk" if record.decision and record.decision.bulk else ""
    _print_line(record.question.raised_by, record.id, *_next_step(record, status), why)
    for name, (old, new) in record.changes.items():
        print_aside(f"{name}: {_change(old, new)}")
    if status.invalidated_steps:
        print_aside(f"redoes: {', '.join(status.invalidated_steps)}")
    if status.outcome == Outcome.REJECTED and status.note:
        print_aside(f"“{status.note}”")


def print_aside(text: str) -> None:
    console().print(plain(f"{'':<10}{one_line(text, 300)}", "dim"), soft_wrap=True)


def print_parked(agent: str, packet_id: str) -> None:
    _print_line(agent, packet_id, "asks", "yellow", "waits for the next digest, and is in /escalations now")


def print_outcomes(statuses: dict[str, Status | None]) -> list[str]:
    """Returns the ids that aren't resolved."""
    resolved = {id: each for id, each in statuses.items() if each and each.status == State.RESOLVED}
    left = [id for id in statuses if id not in resolved]
    tally = Counter((str(each.source), str(each.outcome)) for each in resolved.values())
    say(f"\n{count(len(statuses), 'packet')}: {len(resolved)} resolved, {len(left)} unresolved.\n", "bold")
    print_table(["Source", "Outcome", "Packets"], [[*kind, str(n)] for kind, n in sorted(tally.items())])
    return left


def _change(old: object, new: object) -> str:
    """Long values start at the word where they first differ."""
    texts = [str(old), str(new)]
    start = commonprefix(texts).rfind(" ") + 1 if max(map(len, texts)) > _VALUE else 0  # noqa: RUF071
    return " → ".join("…" * bool(start) + one_line(text[start:], _VALUE) for text in texts)


def _next_step(record: View, status: Status) -> tuple[str, str]:
    """What the branch does now, and the colour for that."""
    chosen = next((each.description for each in record.packet.options if each.key == status.option_key), None)
    match status.outcome:
        case Outcome.OPTION if status.approved:
            edited = " as edited" if status.edited else ""
            return f"resumes: {chosen}; may run {status.tool}{edited}", "green"
        case Outcome.OPTION:
            return f"resumes: {chosen}", "green"
        case Outcome.SAFE_OPTION:
            return f"plays safe: {chosen or 'no action'}", "yellow"
        case Outcome.WRITE_IN:
            return f"resumes with a written answer: “{status.note}”", "green"
        case Outcome.REJECTED if status.reason_class == NEEDS_INFORMATION:
            return "is asked a question", "yellow"
        case Outcome.REJECTED:
            return f"replans: {(status.reason_class or 'rejected').replace('_', ' ')}", "red"
        case Outcome.WITHDRAWN:
            return "withdrawn", ""
    return "stops its branch", "red"


def _print_line(agent: str, packet_id: str, step: str, colour: str, why: str) -> None:
    line = Text.assemble(
        plain(f"{one_line(agent, 20):<9} ", "cyan"),
        plain(f"{one_line(packet_id, 60):<26} "),
        plain(one_line(step, 160), colour),
        plain(f" ({one_line(why, 400)})", "dim"),
    )
    console().print(line, soft_wrap=True)
