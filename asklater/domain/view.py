"""A record as people may see it. Whatever is posted, paged, printed or exported is made from a `View`."""

import json
import pickle
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from cachetools import TTLCache
from pydantic import BaseModel

from asklater.domain.config import Config
from asklater.domain.decision import Decision
from asklater.domain.judge import barred_owner, offers_on, why_it_asks
from asklater.domain.masking import Mask, hidden, told_apart
from asklater.domain.mentions import parsed
from asklater.domain.packet import TOOL, Packet, parts_in, pieces_in
from asklater.domain.record import Record, RecordedDecision
from asklater.domain.risk import masked_names, tool_configs
from asklater.domain.rules.weighing import Offer
from asklater.domain.text import content_key, fingerprint
from asklater.domain.titles import title_of, usual_question
from asklater.domain.validation import is_crowded

T = TypeVar("T")
D = TypeVar("D", bound=Decision)

# One of a few known words, which the code compares.
_FIXED = {"timeout", "timeout_starts", "default_action", "confidence", "kind"}
# People look these up, so only what is a secret by its own shape is hidden in them.
_NAMES = {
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
_OF_NO_CALL = Mask()


@dataclass(slots=True)
class View(Record):
    """A record as people may see it: with no secret, and without the agent's own `resume`."""

    on_silence: Decision | None = None  # for a waiting packet, from `judge`
    # By the real values, so that secrets which differ aren't passed off as one.
    fingerprints: dict[str, str] = field(default_factory=dict)
    secret_params: frozenset[str] = frozenset()
    edited_params: tuple[str, ...] = ()
    offers: Sequence[Offer] = ()  # these two are for a waiting call
    why_it_asks: str = ""
    barred_owner: str | None = None  # who may refuse it, but not approve
    in_title: frozenset[str] | None = None  # where the title is the call: the parameters that it shows
    notes: Sequence[str] = ()  # the operator's, on its tool
    mask: Mask = _OF_NO_CALL  # for further text about this packet, such as its audit events
    shown_packet: Packet | bytes = b""  # a crowded one is packed, and unpacked when it is needed

    @property
    def packet(self) -> Packet:
        return _unpacked(self.shown_packet) if isinstance(self.shown_packet, bytes) else self.shown_packet

    @property
    def changes(self) -> dict[str, tuple[Any, Any]]:
        edited, action = self.review.edit.params, self.packet.action
        if edited is None or action is None:
            return {}
        return {name: (action.params.get(name), edited.get(name)) for name in self.edited_params}


@lru_cache(maxsize=8)
def _unpacked(packed: bytes) -> Packet:
    packet: Packet = pickle.loads(packed)
    return packet


class _Masked(NamedTuple):
    """The costly part of a view, which depends only on the packet's text, its edit and the config."""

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
_LATELY: TTLCache[str, _Masked] = TTLCache(20 * 2**20, 600, getsizeof=lambda each: len(each.body))
_LOCK, _WORTH_KEEPING = threading.Lock(), 4000


def _masked_lately(record: Record, config: Config) -> _Masked:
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


def _masked(record: Record, config: Config) -> _Masked:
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
    return _Masked(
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


def view_of(record: Record, config: Config, on_silence: Decision | None = None) -> View:
    if isinstance(record, View):
        return record
    asked, review, edit = record.question, record.review, record.review.edit
    mask = (masked := _masked_lately(record, config)).mask

    def key(given: Any) -> Any:
        return masked.keys.get(given, given)

    def decided(decision: D) -> D:
        said = {"note": mask.prose(decision.note), "detail": hidden(decision.detail)}
        said |= {"rule": hidden(decision.rule)} if isinstance(decision, RecordedDecision) else {}
        return replace(decision, option_key=key(decision.option_key), **said)  # type: ignore[arg-type]

    return View(
        record.seq,
        hidden(record.id),
        record.revision,
        replace(
            asked,
            body=masked.body,
            recommended_key=key(asked.recommended_key),
            **{name: _OF_NO_CALL.prose(getattr(asked, name)) for name in _NAMES if hasattr(asked, name)},
        ),
        record.risk,
        replace(
            review,
            votes=review.votes and {voter: key(chosen) for voter, chosen in review.votes.items()},
            edit=replace(
                edit,
                params=masked.edited,
                invalidated_steps=tuple(mask.prose(edit.invalidated_steps)),
            ),
            held=review.held and replace(review.held, decision=decided(review.held.decision)),
            referral=review.referral and review.referral._replace(words=mask.prose(review.referral.words)),
            followed_by=review.followed_by and hidden(review.followed_by),
        ),
        record.decision and decided(record.decision),
        record.effect
        and replace(
            record.effect, reason=mask.prose(record.effect.reason), result=mask.prose(record.effect.result)
        ),
        record.resumed,
        record.resumed_revision,
        record.grade,
        on_silence=on_silence and decided(on_silence),
        fingerprints=masked.fingerprints,
        secret_params=masked.secret_params,
        edited_params=tuple(masked.names.get(name) or hidden(name) for name in record.changes),
        offers=offers_on(record, config) if record.waiting else (),
        why_it_asks=mask.prose(why_it_asks(record, config)) if record.waiting else "",
        barred_owner=barred_owner(record, config, record.risk.route),
        in_title=masked.in_title,
        notes=[each.note for each in tool_configs(config, asked.tool) if each.note] if asked.tool else (),
        mask=mask,
        shown_packet=masked.packet,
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
            case _ if name in _NAMES:
                return _OF_NO_CALL.prose(value)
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
