"""Judging recorded calls under a config, without a service."""

from collections import Counter
from typing import Any, NamedTuple

from asklater.adapters.hooks.places import repository_around
from asklater.client.call import Call
from asklater.domain.config import Config
from asklater.domain.decision import Decision
from asklater.domain.judge import History, Wait, judge, offers_on, why_it_asks
from asklater.domain.masking import Mask
from asklater.domain.packet import Packet
from asklater.domain.record import Record
from asklater.domain.risk import assess, masked_names
from asklater.domain.rules.calls import Subject
from asklater.domain.rules.model import Rule
from asklater.domain.rules.weighing import Offer, cover_of
from asklater.domain.status import Outcome
from asklater.domain.times import utc_now


class Trial(NamedTuple):
    verdict: str  # allow, ask or deny
    why: str
    offers: list[Offer]


class Tryout:
    """Judges calls in order, as the service would, and counts what `at_most` needs."""

    def __init__(self, config: Config) -> None:
        self._config, self._uses = config, Counter[tuple[str, str]]()
        self.settled, self.asking = Counter[tuple[str, str]](), Counter[str]()

    def of(self, call: dict[str, Any], allowances: list[Rule] | None = None) -> Trial:
        config, task, folder = self._config, str(call.get("task") or "task"), call.get("folder")
        fields = {"task_id": task, "raised_by": call.get("agent")}
        place = {"folder": folder, "project": repository_around(folder) if isinstance(folder, str) else None}
        packet = Packet.model_validate(
            Call(call["tool"], call["params"], fields, place=place).packet("tried")
        )
        record = Record.new(0, packet, "", "", assess(packet, config), now := utc_now(), config)
        history = History(allowances=allowances or (), uses=lambda rule: self._uses[task, rule.key])
        ruling, mask = (
            judge(record, config, history, now),
            Mask(masked_names(config, call["tool"]), call["params"]),
        )
        if isinstance(ruling, Wait):
            offers = offers_on(record, config, history)
            why = mask.prose(why_it_asks(record, config, history))
            self.asking.update([Rule(**each).label for each in offers] or [why])
            return Trial("ask", why, offers)
        if isinstance(ruling, Decision) and ruling.outcome == Outcome.OPTION:
            subject = Subject.of(packet)
            assert subject
            rules = cover_of(subject, [*config.rules, *history.allowances], history.uses).rules
            self.settled.update(("allow", rule.label) for rule in rules)
            self._uses.update((task, key) for key in ruling.used_rules)
            return Trial("allow", ruling.words, [])
        why = getattr(ruling, "note", None) or ruling.words
        self.settled["deny", why] += 1
        return Trial("deny", why, [])
