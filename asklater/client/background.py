"""Choosing a call's background from its conversation: who asked for what, and what the agent had seen."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from asklater.domain.masking import Mask, hidden, is_secrets_file
from asklater.domain.mentions import Subjects, parsed
from asklater.domain.packet import AGENT, LARGEST_BACKGROUND, LONGEST_PART, TOOL, USER
from asklater.domain.text import cut

LONGEST_RESULT = 200_000  # a longer one isn't searched
_SEARCHED = 1_000_000
_MOST_REQUESTS, _MOST_RESULTS, _LONGEST_MESSAGE = 12, 8, 2000
# Only asklater's own words begin so. They tell a reviewer nothing, and aren't the tool's.
WAKE_UP = "The parked call "
_OWN_NOTICE = re.compile(r"Nothing has run: this call is parked|had no effect\. |asklater couldn't check")
# What hosts add in the user's name: reminders, environments and instruction files.
_INJECTED = re.compile(rf"\s*(?:<[a-z][a-z_-]+>|# AGENTS\.md|\[Request interrupted|{WAKE_UP})")


class Said(NamedTuple):
    """One thing that was said. A tool's result comes with the tool's name and its arguments."""

    by: str
    text: str
    tool: str = ""
    arguments: Any = None


def background_for(params: Any, conversation: Sequence[Said]) -> list[dict[str, Any]] | None:
    """Return the parts of a conversation that bear on a call, in their order, as a packet's `background`."""
    subjects = Subjects(params if isinstance(params, Mapping) else {})
    requests, replies = ([n for n, each in enumerate(conversation) if each.by == by] for by in (USER, AGENT))
    results = _searchable(conversation)
    covering = [results[n] for n in subjects.covering([conversation[n] for n in results])]
    others = [n for n in results[::-1] if subjects.among([conversation[n].text, conversation[n].arguments])]
    # What the agent had last said when the user answered it is what that answer agrees to.
    proposal = [n for n in replies if requests and n < requests[-1]][-1:]
    wanted = [
        *requests[-1:],
        *replies[-1:],
        *covering[:_MOST_RESULTS],
        *requests[:1],
        *proposal,
        *requests[:-_MOST_REQUESTS:-1],
        *[n for n in others if n not in covering][: max(_MOST_RESULTS - len(covering), 0)],
    ]
    parts, room = {}, LARGEST_BACKGROUND
    for n in dict.fromkeys(wanted):
        part = _part(conversation[n], subjects)
        if (size := len(json.dumps(part, ensure_ascii=False).encode()) + 2) <= room:
            parts[n], room = part, room - size
    return [parts[n] for n in sorted(parts)] or None


def _searchable(conversation: Sequence[Said]) -> list[int]:
    """Return the places of the latest results. What was read from a file of secrets is never among them."""
    places, room = [], _SEARCHED
    for n, each in reversed(list(enumerate(conversation))):
        if each.by != TOOL or len(each.text) > LONGEST_RESULT or _OWN_NOTICE.search(each.text[:300]):
            continue
        if (room := room - len(each.text)) < 0:
            break
        if not any(map(is_secrets_file, re.split(r"""[\s"'\\=<>;|&()]+""", str(each.arguments)[:5000]))):
            places.append(n)
    return places[::-1]


def _part(said: Said, subjects: Subjects) -> dict[str, Any]:
    """Bound what was said. It is masked first, since half a secret can't be recognised."""
    text = said.text[:LONGEST_RESULT].replace("\0", "").encode(errors="replace").decode().strip()
    if said.by != TOOL:
        return {
            "by": said.by,
            "text": cut(hidden(text[: 4 * _LONGEST_MESSAGE]), _LONGEST_MESSAGE) or "(blank)",
        }
    if not isinstance(value := Mask().prose(parsed(text)), str):
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        value = (
            text if len(text) <= LONGEST_PART else json.dumps(subjects.narrowed(value), ensure_ascii=False)
        )
    text, tool = (each.encode(errors="replace").decode().replace("\0", "") for each in (value, said.tool))
    asked = said.arguments.items() if isinstance(said.arguments, dict) else ()
    short = [
        each
        for each in asked
        if isinstance(each[1], str | int)
        and len(words := f"{each[0]}{each[1]}") < 150
        and words.isprintable()
    ]
    return {
        "by": TOOL,
        "tool": tool[:200],
        "arguments": Mask().prose(dict(short[:5])),
        "text": subjects.passage(text, LONGEST_PART) or "(blank)",
    }


def conversation_in(messages: Any) -> list[Said]:
    """Read messages as JSON values, in the form of any host or framework that asklater supports.

    What isn't understood is left out.
    """
    calls: dict[Any, tuple[str, Any]] = {}

    def read(node: Any, by: str | None) -> Iterator[Said]:
        match node:
            case str() if by and node.strip() and not (by == USER and _INJECTED.match(node)):
                yield Said(by, node)
            case list():
                for each in node:
                    yield from read(each, by)
            case {"isMeta": True} | {"isSidechain": True} | {"isCompactSummary": True}:
                return
            case {"type": "response_item", "payload": inner} | {
                "type": "user" | "assistant",
                "message": inner,
            }:
                yield from read(inner, by)
            case (
                {"type": "tool_use", "id": str(id), "name": str(name), "input": arguments}
                | {"type": "function_call", "call_id": str(id), "name": str(name), "arguments": arguments}
                | {"type": "custom_tool_call", "call_id": str(id), "name": str(name), "input": arguments}
                | {
                    "part_kind": "tool-call",
                    "tool_call_id": str(id),
                    "tool_name": str(name),
                    "args": arguments,
                }
                | {"id": str(id), "function": {"name": str(name), "arguments": arguments}}
                | {"type": "tool_call", "id": str(id), "name": str(name), "args": arguments}
            ):
                calls[id] = (name, parsed(arguments) if isinstance(arguments, str) else arguments)
            case (
                {"type": "tool_result", "tool_use_id": str(id), "content": result}
                | {"call_id": str(id), "output": result}
                | {"tool_call_id": str(id), "content": result}
            ):
                # Without its call, nobody could say that it wasn't read from a file of secrets.
                if id in calls and (text := text_of(result)).strip():
                    yield Said(TOOL, text, *calls[id])
            case {
                "name": str(name),
                "args": arguments,
                "result": [{"functionResponse": {"response": dict(r)}}, *_],
            }:
                yield Said(TOOL, text_of(r.get("output", r)), name, arguments)
            case {"type": "text" | "input_text" | "output_text", "text": text}:
                yield from read(text, by)
            case {"text": text} if len(node) == 1:
                yield from read(text, by)
            case {"parts": list(parts), "kind": _}:
                yield from read(parts, None)
            case dict() if speaker := _SPEAKERS.get(
                str(node.get("role") or node.get("part_kind") or node.get("type"))
            ):
                yield from read(node.get("content"), speaker)
                yield from read(node.get("tool_calls") or node.get("toolCalls"), None)

    try:
        return list(read(messages, None))
    except RecursionError:
        return []


_SPEAKERS = dict.fromkeys(("user", "human", "user-prompt"), USER) | dict.fromkeys(
    ("assistant", "ai", "gemini", "text"), AGENT
)


def text_of(result: Any) -> str:
    """Return a tool's result as text: the text of its content blocks, or else its JSON."""
    if isinstance(result, list) and result and all(_is_a_block(each) for each in result):
        return "\n".join(each["text"] for each in result if isinstance(each.get("text"), str))
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)


def _is_a_block(value: Any) -> bool:
    return isinstance(value, dict) and str(value.get("type")).endswith(("text", "image", "audio", "resource"))
