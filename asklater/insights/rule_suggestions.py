"""Rules that past approvals support: the narrowest for each kind of call that people keep approving."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from asklater.domain.config import Config
from asklater.domain.history import WRONG, Evidence
from asklater.domain.judge import History, allowed_by_rules, offers_on
from asklater.domain.record import Record
from asklater.domain.rules.model import Rule
from asklater.domain.rules.weighing import Offer
from asklater.insights.suggestions import Advice, Finding, Support, lower_bound

_BOUND = re.compile(r"(?<= <= )[\d.]+(?= &&|\Z)")


def rule_findings(answers: Sequence[tuple[Evidence, Record]], config: Config) -> Iterator[Finding]:
    """Propose rules from people's answers about calls, which are given oldest first."""
    alike: dict[str, list[tuple[Evidence, Offer, Record]]] = defaultdict(list)
    refused = []
    for answer, record in answers:
        as_proposed = record.as_new(config)
        if record.approved and not answer.edited and answer.grade != WRONG:
            for offer in offers_on(as_proposed, config):
                shape = offer | {"when": _BOUND.sub("", offer.get("when", ""))}
                alike[json.dumps(shape)].append((answer, offer, record))
        elif not allowed_by_rules(as_proposed, config, History()):
            refused.append(as_proposed)
    for approvals in alike.values():
        if len(approvals) < config.learning.min_count:
            continue
        favour = [answer for answer, _, _ in approvals]
        agents = {record.question.raised_by for _, _, record in approvals}
        rule = _widest([offer for _, offer, _ in approvals])
        if len(agents) == 1 and re.fullmatch(r"[\w./ -]{1,100}", agent := agents.pop()):
            rule = {"agent": agent} | rule
        with_it = config.model_copy(update={"rules": [*config.rules, Rule(**rule)]})
        let_through = tuple(each.id for each in refused if allowed_by_rules(each, with_it, History()))
        support = Support(
            agreeing=len(favour),
            answers=len(favour) + len(let_through),
            days=len({each.decided_at.date() for each in favour}),
            reviewers=len({reviewer for each in favour for reviewer in each.decided_by}),
            lower_bound=lower_bound(len(favour), len(favour) + len(let_through)),
        )
        if support.lower_bound >= config.learning.min_agreement:
            routes = frozenset(each.route for each in favour)
            yield Finding(Advice.RULE, routes, favour[-1], support, rule, let_through)


def _widest(offers: list[Offer]) -> Offer:
    """Return the offer with each bound at the highest amount that was approved."""
    if "when" not in offers[0]:
        return offers[0]
    bounds = (max(each, key=float) for each in zip(*(_BOUND.findall(o["when"]) for o in offers), strict=True))
    return offers[0] | {"when": _BOUND.sub(lambda _: next(bounds), offers[0]["when"])}
