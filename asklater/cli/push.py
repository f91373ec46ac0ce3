"""The commands for files of packets: `push`, `validate` and `schema`."""

import json
import re
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import redis
import typer

from asklater import Client
from asklater.cli.card import local
from asklater.cli.output import REFUSED, AsJson, print_json, print_table, refuse, say, warn
from asklater.client.transports.over_redis import RedisAddress
from asklater.domain.errors import SetupError
from asklater.domain.packet import Packet
from asklater.domain.status import Problem, State, Status
from asklater.domain.text import content_key, count, one_line
from asklater.domain.validation import Parsed, parse
from asklater.wire.keys import Keys
from asklater.wire.queue import CONNECTION_OPTIONS

# This only finds where a value ends. Judging it, repeated keys included, is left to `parse`.
_SCANNER = json.JSONDecoder(parse_int=str)
# Joined files keep their byte order marks.
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")
_NEXT_ITEM = re.compile(r"[^\s,]")
_ARRAY_OF_OBJECTS = re.compile(r"\[\s*\{")
# Slips that the decoder's own messages don't name, by what stands at the error.
_SLIPS = {
    re.compile(r"```"): "remove the ``` lines around it",
    re.compile(r"//|/\*|#"): "JSON has no comments",
    re.compile(r",\s*[]}]"): "remove the comma before the closing bracket",
}


@dataclass(frozen=True)
class Item:
    line: int
    index: int | None  # in an array, from 0
    parsed: Parsed[Packet]

    @property
    def place(self) -> str:
        return f"line {self.line}" + ("" if self.index is None else f", index {self.index}")


def read_packets(path: Path) -> list[Item]:
    """Read and check the packets in a file. `-` is standard input."""
    if str(path) == "-" and sys.stdin.isatty():
        raise SetupError("Give a file of packets, or pipe them in.")
    content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    try:
        text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        return [Item(line, None, _faulty("file", "is not UTF-8 text; save it as UTF-8"))]
    line_ends = [match.start() for match in re.finditer("\n", text)]
    items = [Item(bisect_left(line_ends, at) + 1, index, parsed) for at, index, parsed in _split(text)]
    _refuse_reused_ids(items)
    return items


def _split(text: str) -> Iterator[tuple[int, int | None, Parsed[Packet]]]:
    """Yield each packet with its place, from one object, an array or JSON Lines."""
    end = 0
    while found := _NEXT_VALUE.search(text, end):
        start = found.start()
        try:
            value, end = _SCANNER.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = _end_of_broken(text, start)
            offset, parsed = _diagnose(text, start, end)
            yield offset, None, parsed
            continue
        if not isinstance(value, list):
            yield start, None, parse(Packet, text[start:end].encode())
            continue
        item_end = start + 1
        for index in range(len(value)):
            item_start = next(_NEXT_ITEM.finditer(text, item_end)).start()
            _, item_end = _SCANNER.raw_decode(text, item_start)
            yield item_start, index, parse(Packet, text[item_start:item_end].encode())


def _end_of_broken(text: str, start: int) -> int:
    """Where the next packet begins: at a brace that is indented no further than the broken value."""
    if _ARRAY_OF_OBJECTS.match(text, start):
        return len(text)
    indent = start - text.rfind("\n", 0, start) - 1
    following = re.compile(rf"\n[ \t\ufeff]{{0,{indent}}}\{{").search(text, start)
    return following.start() if following else len(text)


def _diagnose(text: str, start: int, end: int) -> tuple[int, Parsed[Packet]]:
    """Return a broken packet's syntax error, placed in the file and not in the packet."""
    broken = text[start:end].rstrip()
    try:
        _SCANNER.decode(broken)
    except json.JSONDecodeError as error:
        at = start + error.pos
        column = at - text.rfind("\n", 0, at)
        message = f"is not valid JSON: {error.msg.removesuffix(' at')} at column {column}"
        # Before Python 3.13, a stray comma is reported at the bracket that follows it.
        places = (error.pos, len(broken[: error.pos].rstrip()) - 1)
        hints = [hint for slip, hint in _SLIPS.items() if any(slip.match(broken, each) for each in places)]
        return at, _faulty("packet", "; ".join([message, *hints]))
    except RecursionError:
        pass
    return start, parse(Packet, broken.encode())


def _refuse_reused_ids(items: list[Item]) -> None:
    firsts: dict[str, Item] = {}
    for item in items:
        if packet := item.parsed.message:
            first = firsts.setdefault(packet.id, item)
            if content_key(first.parsed.data) != content_key(item.parsed.data):
                advice = f"is already used by a different packet ({first.place}); give this one a new id"
                item.parsed.message, item.parsed.errors = None, [Problem(field="id", message=advice)]


def _faulty(field: str, message: str) -> Parsed[Packet]:
    return Parsed(errors=[Problem(field=field, message=message)])


File = Annotated[
    Path, typer.Argument(metavar="FILE", help="One JSON object, an array or JSON Lines; - is standard input.")
]
Results = Sequence[tuple[Item, Status]]


def validate(file: File = Path("-"), as_json: AsJson = False) -> None:
    """Check packets as the service would, and send nothing."""
    _report([(item, _own_status(item, "valid")) for item in _read(file)], as_json)


def push(file: File = Path("-"), as_json: AsJson = False) -> None:
    """Send the valid packets in a file, and print their receipts."""
    items = _read(file)
    receipts = iter(list(_send([item for item in items if not item.parsed.errors])))
    results = [
        (item, _own_status(item, State.INVALID) if item.parsed.errors else next(receipts)) for item in items
    ]
    rows = [
        [status.id or "", status.status, _next_step(status)] for _, status in results if not status.errors
    ]
    if rows and not as_json:
        print_table(["ID", "Status", "Detail"], rows)
    if any(status.status == State.QUEUED for _, status in results):
        warn("The service didn't answer. Redis holds the queued packets until `asklater serve` reads them.")
    _report(results, as_json)


def _read(file: Path) -> list[Item]:
    if items := read_packets(file):
        return items
    raise refuse(f"There are no packets in {'the input' if str(file) == '-' else file}.")


def _send(items: list[Item]) -> Iterator[Status]:
    """Send packets one at a time, because their order decides which of them the budget covers."""
    with Client() as client:
        for sent, item in enumerate(items, 1):
            yield (receipt := client.ask(item.parsed.data))
            if receipt.status == State.QUEUED:
                yield from _queue(items[sent:])
                return


def _queue(items: list[Item]) -> list[Status]:
    """Put packets in the inbox without waiting for receipts, once the service has missed one."""
    inbox = Keys.from_environment().inbox
    with redis.Redis.from_url(RedisAddress(None).url, **CONNECTION_OPTIONS) as connection:
        for item in items:
            connection.xadd(inbox, {"packet": item.parsed.text})
    return [_own_status(item, State.QUEUED) for item in items]


def _own_status(item: Item, if_valid: str) -> Status:
    parsed = item.parsed
    return Status(
        status=str(State.INVALID if parsed.errors else if_valid),
        id=parsed.readable("id"),
        task_id=parsed.readable("task_id"),
        errors=parsed.errors,
        warnings=parsed.warnings,
    )


def _next_step(status: Status) -> str:
    if status.outcome:
        return f"{status.outcome} {status.option_key or ''} ({status.source})"
    return f"next digest {local(status.next_digest_at)}" if status.next_digest_at else ""


def _report(results: Results, as_json: bool) -> None:
    if as_json:
        print_json(
            [
                {"line": item.line, "index": item.index}
                | status.model_dump(mode="json", exclude_unset=True)
                | {"errors": [problem.model_dump() for problem in status.errors], "warnings": status.warnings}
                for item, status in results
            ]
        )
    else:
        for item, status in results:
            place = item.place + (f" ({one_line(status.id, 200)})" if status.id else "")
            for remark in [*map(str, status.errors), *(f"warning: {text}" for text in status.warnings)]:
                warn(f"{place}: {remark}")
        tally = Counter(status.status for _, status in results)
        say(f"{count(len(results), 'packet')}: {', '.join(f'{n:,} {state}' for state, n in tally.items())}.")
    if any(status.status == State.INVALID for _, status in results):
        raise typer.Exit(REFUSED)


def schema() -> None:
    """Print the packet's JSON Schema."""
    print_json({"$schema": "https://json-schema.org/draft/2020-12/schema"} | Packet.model_json_schema())
