"""`asklater ask`. Only a person's yes exits with 0, so every other way out has a code of its own."""

import argparse
import json
import sys
import time
import traceback
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any

from asklater.cli.agent_side import add_wait, as_name, asker, explaining_faults, parser_for
from asklater.domain.errors import SetupError
from asklater.domain.masking import Mask, hidden
from asklater.domain.text import one_line

if TYPE_CHECKING:
    from asklater import Client, Status

YES, NO, FAULT, UNDECIDED = range(4)
_STANDARD_INPUT = "-"
_PAUSE_POLL_SECONDS = 2
_KINDS = {".diff": "diff", ".patch": "diff", ".csv": "table", ".log": "log", ".txt": "log", "": "log"}


def parser() -> argparse.ArgumentParser:
    reader = parser_for(ask, without_task="By default, the question's id", without_agent="script")
    add = reader.add_argument
    add("question", metavar="QUESTION", help="What to ask, in 280 characters at most")
    add(
        "--id",
        type=as_name,
        help="The same id again finds the same question. By default it is new each time.",
    )
    add_wait(reader, "How long to wait for a decision")
    add("--context", metavar="TEXT", help="What the reviewer needs to know; - reads standard input")
    add(
        "--evidence",
        metavar="[KIND:]FILE",
        action="append",
        default=[],
        help="A diff, code, log or table, by its suffix unless you say; - reads standard input. Up to five.",
    )
    add(
        "--option",
        metavar="TEXT",
        action="append",
        default=[],
        help="Two to four, in place of Yes and No. The first counts as yes; - reads one from each line.",
    )
    add("--urgent", metavar="REASON", help="Post it now, and not in the next digest")
    add("--timeout", metavar="DURATION", default="P3D", help="When silence counts as no [default: P3D]")
    add("--json", action="store_true", help="Print the status as JSON")
    return reader


def ask() -> None:
    """Ask yes or no from a script. Exits with 0 for yes, 1 for no, 2 for a fault and 3 to ask later."""
    reader = parser()
    options = reader.parse_args(sys.argv[2:])
    try:
        with explaining_faults(reader):
            code = _report(*_status_of(_packet(reader, options), options.wait), options)
    except Exception:
        traceback.print_exc()
        code = FAULT  # Python's own 1 would read as a person's no
    sys.exit(code)


def _packet(reader: argparse.ArgumentParser, options: argparse.Namespace) -> dict[str, Any]:
    from asklater.domain.packet import MOST_PIECES

    files = [_kind_and_file(each) for each in options.evidence]
    if [options.context, *options.option, *(file for _, file in files)].count(_STANDARD_INPUT) > 1:
        reader.error("only one option can read standard input")
    if len(files) > MOST_PIECES:
        reader.error(f"--evidence takes {MOST_PIECES} files at most")
    choices = [line.strip() for each in options.option for line in _text(each).splitlines() if line.strip()]
    keys = [str(number) for number, _ in enumerate(choices, 1)] if options.option else ["yes", "no"]
    packet_id = f"ask-{uuid.uuid4().hex[:16]}" if options.id is None else options.id
    packet = {
        "id": packet_id,
        "question": options.question,
        "context": options.context and _text(options.context).strip(),
        "options": [
            {"key": key, "description": text, "consequence": f"The script hears {'no' if n else 'yes'}."}
            for n, (key, text) in enumerate(zip(keys, choices or ["Yes", "No"], strict=False))
        ],
        "recommendation": {
            "option_key": [*keys, ""][0],
            "confidence": "medium",
            "reason": "It is the next step.",
        },
        "already_tried": [],
        "blast_radius": "Whatever the script does next.",
        # Nothing is known of that, so no rule or silence may say yes.
        "reversible": False,
        "default_action": "abort_branch",
        "timeout": options.timeout,
        "urgent": options.urgent is not None or None,
        "urgent_reason": options.urgent,
        "evidence": [piece for each in files if (piece := _evidence(*each))] or None,
    }
    given = {name: value for name, value in packet.items() if value is not None}
    return given | asker(reader, options, "script", packet_id)


def _kind_and_file(given: str) -> tuple[str, str]:
    kind, _, file = given.partition(":")
    if file and kind.lower() in (*_KINDS.values(), "code"):
        return kind.lower(), file
    return _KINDS.get(Path(given).suffix.lower(), "code"), given


def _evidence(kind: str, file: str) -> dict[str, str] | None:
    title = kind.capitalize() if file == _STANDARD_INPUT else Path(file).name
    return {"kind": kind, "title": title, "text": text} if (text := _read(file)).strip() else None


def _text(given: str) -> str:
    return _read(given) if given == _STANDARD_INPUT else given


def _read(file: str) -> str:
    """Read a file or standard input. A yes must be about all of it, so too much is refused and not cut."""
    from asklater.domain.packet import LONGEST_TEXT

    is_a_file = file != _STANDARD_INPUT
    name = file if is_a_file else "Standard input"
    try:
        with open(file if is_a_file else 0, encoding="utf-8-sig", closefd=is_a_file) as source:
            text = source.read(LONGEST_TEXT + 1)
    except OSError as error:
        raise SetupError(f"{name}: {error.strerror}.") from None
    except UnicodeError:
        raise SetupError(f"{name} isn't UTF-8. Save it as that.") from None
    if len(text) > LONGEST_TEXT:
        raise SetupError(f"{name} is over {LONGEST_TEXT:,} characters. Send the part that matters.")
    return text


def _status_of(packet: dict[str, Any], wait: float) -> tuple["Status", str | None]:
    """Ask and wait, then return the status and any pause that holds its yes."""
    from asklater import Client
    from asklater.client.clients import operations_of

    deadline = time.monotonic() + wait
    with Client() as client:
        status = _answer(client, packet, wait)
        operations = operations_of(client)
        while _is_yes(status) and (pause := operations.run(operations.pause_on(packet["id"]))):
            if (left := deadline - time.monotonic()) <= 0:
                return status, pause
            time.sleep(min(left, _PAUSE_POLL_SECONDS))
    return status, None


def _answer(client: "Client", packet: dict[str, Any], wait: float) -> "Status":
    from asklater import WaitTimeout

    receipt = client.ask(packet)
    for warning in receipt.warnings:
        _say(f"Warning: {warning}")
    if receipt.status not in ("pending", "queued") or not wait:
        return receipt
    _say(f"Waiting. {_whereabouts(receipt, packet)}")
    try:
        decision = client.wait(packet["id"], wait)
    except WaitTimeout:
        return receipt
    # A queued packet may have met another under its id, whose answer isn't about this question.
    return client.ask(packet) if receipt.status == "queued" else decision


def _is_yes(status: "Status") -> bool:
    return (status.source, status.outcome) == ("human", "option") and status.option_key in ("yes", "1")


def _whereabouts(status: "Status", packet: dict[str, Any]) -> str:
    if status.next_digest_at is None:
        return "The service hasn't taken it in yet."
    if packet.get("urgent") and not status.warnings:
        return "It is posted as urgent."
    if status.expires_at and status.expires_at <= status.next_digest_at:
        return "It is in /escalations now."
    due = status.next_digest_at.astimezone()
    return f"It joins the digest at {due:%a %H:%M %Z}, and is in /escalations now."


def _report(status: "Status", pause: str | None, options: argparse.Namespace) -> int:
    if options.json:
        data = status.model_dump(mode="json", exclude_unset=True) | ({"paused": pause} if pause else {})
        print(json.dumps(Mask().prose(data)))
    if status.status == "invalid":
        for problem in status.errors:
            _say(str(problem))
        return FAULT
    if pause:
        _say(f"The answer is yes, but it is held. {pause}. Ask again later with --id {status.id}")
        return UNDECIDED
    if status.status != "resolved":
        _say(f"Undecided. To hear the answer, ask again with --id {status.id}")
        return UNDECIDED
    is_a_choice = (status.source, status.outcome) == ("human", "option")
    if not options.json:
        answer = status.chosen if is_a_choice else f"No ({status.outcome}, from {status.source})"
        print(one_line(hidden(f"{answer}: {status.note}" if status.note else str(answer)), 4000))
    return YES if _is_yes(status) else NO


def _say(text: str) -> None:
    print(one_line(hidden(text), 4000), file=sys.stderr)
