"""A record as people may see it. Whatever is posted, paged, printed or exported is made from a `View`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from asklater.domain.config import Config
from asklater.domain.decision import Decision
from asklater.domain.judge import barred_owner, offers_on, why_it_asks
from asklater.domain.masked_packet import NAMES, OF_NO_CALL, masked_lately, unpacked
from asklater.domain.masking import Mask, hidden
from asklater.domain.packet import Packet
from asklater.domain.record import Record, RecordedDecision
from asklater.domain.risk import tool_configs
from asklater.domain.rules.weighing import Offer

D = TypeVar("D", bound=Decision)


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
    mask: Mask = OF_NO_CALL  # for further text about this packet, such as its audit events
    shown_packet: Packet | bytes = b""  # a crowded one is packed, and unpacked when it is needed

    @property
    def packet(self) -> Packet:
        return unpacked(self.shown_packet) if isinstance(self.shown_packet, bytes) else self.shown_packet

    @property
    def changes(self) -> dict[str, tuple[Any, Any]]:
        edited, action = self.review.edit.params, self.packet.action
        if edited is None or action is None:
            return {}
        return {name: (action.params.get(name), edited.get(name)) for name in self.edited_params}


def view_of(record: Record, config: Config, on_silence: Decision | None = None) -> View:
    if isinstance(record, View):
        return record
    asked, review, edit = record.question, record.review, record.review.edit
    mask = (masked := masked_lately(record, config)).mask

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
            **{name: OF_NO_CALL.prose(getattr(asked, name)) for name in NAMES if hasattr(asked, name)},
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
