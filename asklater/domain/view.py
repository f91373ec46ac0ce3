"""A record as people may see it. Whatever is posted, paged, printed or exported is made from a `View`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from pydantic import BaseModel

from asklater.domain.config import Config
from asklater.domain.decision import Decision
from asklater.domain.judge import barred_owner, offers_on, why_it_asks
from asklater.domain.masking import Mask, hidden, told_apart
from asklater.domain.mentions import parsed
from asklater.domain.packet import TOOL, parts_in, pieces_in
from asklater.domain.record import Record, RecordedDecision
from asklater.domain.risk import masked_names, tool_configs
from asklater.domain.rules.weighing import Offer
from asklater.domain.text import canonical, content_key
from asklater.domain.titles import title_of, usual_question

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

    @property
    def changes(self) -> dict[str, tuple[Any, Any]]:
        edited, action = self.review.edit.params, self.packet.action
        if edited is None or action is None:
            return {}
        return {name: (action.params.get(name), edited.get(name)) for name in self.edited_params}


def view_of(record: Record, config: Config, on_silence: Decision | None = None) -> View:
    if isinstance(record, View):
        return record
    packet, asked, review, edit = record.packet, record.question, record.review, record.review.edit
    proposed, params = packet.action.params if packet.action else {}, record.params
    mask = Mask(masked_names(config, asked.tool), proposed, edit.params or {})
    keys = told_apart({option.key: hidden(option.key) for option in packet.options})

    def key(given: Any) -> Any:
        return keys.get(given, given)

    def decided(decision: D) -> D:
        said = {"note": mask.prose(decision.note), "detail": hidden(decision.detail)}
        said |= {"rule": hidden(decision.rule)} if isinstance(decision, RecordedDecision) else {}
        return replace(decision, option_key=key(decision.option_key), **said)  # type: ignore[arg-type]

    sent = {name: value for name, value in record.document.items() if name not in ("resume", "background")}
    document, shown_params = _fields(sent, mask, key), mask.call(params)
    names = dict(zip(params, shown_params, strict=True))
    if background := _background(record, config):
        document["background"] = background
    title = None
    if packet.action and packet.question.endswith(usual := usual_question(packet.action.tool)):
        title = title_of(_with_changes(packet.action, sent["action"], document["action"]), shown_params)
        document["question"] = mask.prose(packet.question.removesuffix(usual)) + title.text
    view = View(
        record.seq,
        hidden(record.id),
        record.revision,
        replace(
            asked,
            body=json.dumps(document),
            recommended_key=key(asked.recommended_key),
            **{name: _OF_NO_CALL.prose(getattr(asked, name)) for name in _NAMES if hasattr(asked, name)},
        ),
        record.risk,
        replace(
            review,
            votes=review.votes and {voter: key(chosen) for voter, chosen in review.votes.items()},
            edit=replace(
                edit,
                params=None if edit.params is None else shown_params,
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
        fingerprints={names[name]: content_key(value) for name, value in params.items()},
        secret_params=frozenset(
            shown
            for name, shown in names.items()
            if canonical([name, params[name]]) != canonical([shown, shown_params[shown]])
        ),
        edited_params=tuple(names.get(name) or hidden(name) for name in record.changes),
        offers=offers_on(record, config) if record.waiting else (),
        why_it_asks=mask.prose(why_it_asks(record, config)) if record.waiting else "",
        barred_owner=barred_owner(record, config, record.risk.route),
        in_title=title.shows if title else None,
        notes=[each.note for each in tool_configs(config, asked.tool) if each.note] if asked.tool else (),
        mask=mask,
    )
    view._packet = _with_changes(packet, sent, document).model_copy(
        update={"resume": None, "background": background or None}
    )
    return view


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
