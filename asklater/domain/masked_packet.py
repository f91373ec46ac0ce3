"""A packet with its secrets hidden. That is the costly part of a view, so the latest are kept."""

import json
import pickle
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from cachetools import TTLCache
from pydantic import BaseModel

from asklater.domain.config import Config
from asklater.domain.masking import Mask, hidden, told_apart
from asklater.domain.mentions import parsed
from asklater.domain.packet import TOOL, Packet, parts_in, pieces_in
from asklater.domain.record import Record
from asklater.domain.risk import masked_names
from asklater.domain.stored_packet import is_crowded
from asklater.domain.text import content_key, fingerprint
from asklater.domain.titles import title_of, usual_question

T = TypeVar("T")

# One of a few known words, which the code compares.
_FIXED = {"timeout", "timeout_starts", "default_action", "confidence", "kind"}
# People look these up, so only what is a secret by its own shape is hidden in them.
NAMES = {
    "id",
    "task_id",
    "run_id",
    "raised_by",
    "category",
    "sprint",
    "pipeline",
    "follows",
    "tool",
    "sequence",
    "identity",
}
_KEYS = {"key", "option_key", "safe_option_key"}
OF_NO_CALL = Mask()


@lru_cache(maxsize=8)
def unpacked(packed: bytes) -> Packet:
    packet: Packet = pickle.loads(packed)
    return packet


class Masked(NamedTuple):
    """It depends only on the packet's text, its edit and the config."""

    config: Config
    mask: Mask
    keys: dict[str, str]
    body: str
    packet: Packet | bytes
    edited: dict[str, Any] | None
    names: dict[str, str]
    fingerprints: dict[str, str]
    secret_params: frozenset[str]
    in_title: frozenset[str] | None


# A message is redrawn whenever one of its cards changes. This holds 20 MB of packets, for ten minutes.
_LATELY: TTLCache[str, Masked] = TTLCache(20 * 2**20, 600, getsizeof=lambda each: len(each.body))
_LOCK, _WORTH_KEEPING = threading.Lock(), 4000


def masked_lately(record: Record, config: Config) -> Masked:
    if record.size < _WORTH_KEEPING:
        return _masked(record, config)
    key = fingerprint(record.question.body.encode(errors="replace")) + content_key(record.review.edit.params)
    with _LOCK:
        found = _LATELY.get(key)
    if not (found and found.config is config):
        found = _masked(record, config)
        with _LOCK:
            _LATELY[key] = found
    return found


def _masked(record: Record, config: Config) -> Masked:
    packet, edited = record.packet, record.review.edit.params
    sent = {name: value for name, value in record.document.items() if name not in ("resume", "background")}
    proposed = sent["action"]["params"] if packet.action else {}
    params = proposed if edited is None else edited
    mask = Mask(masked_names(config, record.question.tool), proposed, edited or {})
    keys = told_apart({option.key: hidden(option.key) for option in packet.options})
    document = _fields(sent, mask, lambda given: keys.get(given, given))
    shown_params = document["action"]["params"] if packet.action and edited is None else mask.call(params)
    names = dict(zip(params, shown_params, strict=True))
    if background := _background(record, config):
        document["background"] = background
    title = None
    if packet.action and packet.question.endswith(usual := usual_question(packet.action.tool)):
        title = title_of(_with_changes(packet.action, sent["action"], document["action"]), shown_params)
        document["question"] = mask.prose(packet.question.removesuffix(usual)) + title.text
    shown = _with_changes(packet, sent, document).model_copy(
        update={"resume": None, "background": background or None}
    )
    mask.let_go()
    return Masked(
        config,
        mask,
        keys,
        body := json.dumps(document),
        pickle.dumps(shown) if is_crowded(body) else shown,
        None if edited is None else shown_params,
        names,
        {names[name]: content_key(value) for name, value in params.items()},
        frozenset(new for old, new in names.items() if (old, params[old]) != (new, shown_params[new])),
        title.shows if title else None,
    )


def _background(record: Record, config: Config) -> list[dict[str, Any]]:
    """Mask a call's background. A secret that a result names as one is hidden in the other parts too."""
    if not (parts := parts_in(record.packet.background)):
        return []
    values = [(parsed(each.text) if each.by == TOOL else each.text, each.arguments) for each in parts]
    tools = {record.question.tool, *(each.tool for each in parts)}
    proposed = record.packet.action.params if record.packet.action else {}
    mask = Mask(
        [glob for tool in tools for glob in masked_names(config, tool)], proposed, record.params, {"": values}
    )
    return [
        {"by": part.by, "text": text if isinstance(text, str) else json.dumps(text, ensure_ascii=False)}
        | ({"tool": hidden(part.tool), "arguments": arguments} if part.by == TOOL else {})
        for part, (text, arguments) in zip(parts, mask.prose(values), strict=True)
    ]


def _fields(part: dict[str, Any], mask: Mask, key: Callable[[Any], Any]) -> dict[str, Any]:
    """Mask the fields of a packet or a part of one. Any not named here is prose, so a new one is safe."""

    def shown(name: str, value: Any) -> Any:
        match name, value:
            case _, str() if name in _FIXED and hidden(value) == value:
                return value
            case _, str() if name in _KEYS:
                return key(value) if key(value) != value else hidden(value)
            case _ if name in NAMES:
                return OF_NO_CALL.prose(value)
            case "params" | "params_schema", _:
                return mask.call(value)
            case "text", str() if str(part.get("kind")).strip().lower() in ("diff", "code"):
                return mask.change(value)
            case "action" | "recommendation" | "evidence", dict():
                return _fields(value, mask, key)
            case "options" | "evidence", list():
                return [
                    _fields(e, mask, key) if isinstance(e, dict) else mask.prose(e) for e in pieces_in(value)
                ]
        return next(iter(mask.prose({name: value}).values()))

    return {hidden(name): shown(name, value) for name, value in part.items()}


def _with_changes(model: T, sent: Any, shown: Any) -> T:
    """Return a model with its masked values, unvalidated since a mask can make a text exceed its limit."""
    if sent == shown:
        return model
    if isinstance(model, BaseModel):
        known = type(model).model_fields.keys() & sent.keys()
        fields = {name: _with_changes(getattr(model, name), sent[name], shown[name]) for name in known}
        return model.model_construct(**fields)
    if isinstance(model, list) and model and isinstance(model[0], BaseModel):
        return list(map(_with_changes, model, sent, shown))  # type: ignore[return-value]
    changed: T = shown
    return changed
