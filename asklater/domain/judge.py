"""`judge`: the one function that says what becomes of a call.

No verdict is kept for later. Whoever is about to act on one asks again, under the config in force.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from asklater.domain.config import IRREVERSIBLE, Config
from asklater.domain.decision import TASK_CANCELLED, Decision
from asklater.domain.limits import Conflict, beyond_limits
from asklater.domain.packet import Packet
from asklater.domain.pauses import Pause
from asklater.domain.reasons import Explained, Reason
from asklater.domain.record import Record, RecordedDecision
from asklater.domain.risk import Risk, masked_names
from asklater.domain.rules.calls import Subject
from asklater.domain.rules.model import Allowance, Rule
from asklater.domain.rules.weighing import Offer, cover_of, objection_to, offers_for
from asklater.domain.status import Outcome, Source
from asklater.domain.times import iso, parse_duration

_DEFAULTS = {
    "proceed_with_recommendation": Outcome.OPTION,
    "take_safe_option": Outcome.SAFE_OPTION,
    "abort_branch": Outcome.ABORT_BRANCH,
}
_BOLDNESS: list[str] = [Outcome.ABORT_BRANCH, Outcome.SAFE_OPTION, Outcome.OPTION]


@dataclass(slots=True)
class History:
    """What else bears on one packet. The defaults are those of a day on which nothing has happened."""

    pause: Pause | None = None
    distrust: Reason | None = None  # why silence can't be taken for a yes
    is_cancelled: bool = False
    # For a new packet.
    budget_left: int | None = None
    is_over_quota: bool = False
    rejection: Decision | None = None  # of the same call, earlier
    is_being_rejected: bool = False
    standing_answer: Decision | None = None
    follows: str | None = None  # the packet whose reviewer it answers
    allowances: Sequence[Rule] = ()  # reviewers' rules for its task or agent
    uses: Callable[[Rule], int] = lambda _: 0  # how many calls a rule has allowed in its task
    # For a choice, or an edited call: those of its makers who don't review it by now.
    removed: Collection[str] = ()
    at_hand: str | None = None  # who is making the choice now
    # For a run.
    approval: RecordedDecision | None = None  # a person's "Run it again", which is a fresh one
    has_lost_its_standing_answer: bool = False
    edited_risk: Risk | None = None  # by what its agent says of the call as a reviewer edited it


@dataclass(frozen=True, slots=True)
class Wait(Explained):
    """The ruling that a packet needs a person, or one more."""

    reason: Reason
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Hold:
    """The ruling that a packet is approved, and goes on when this pause ends."""

    pause: Pause

    @property
    def words(self) -> str:
        return f"Paused by {self.pause.by}: {self.pause.reason}"


@dataclass(frozen=True, slots=True)
class Refuse(Explained):
    """The ruling that a packet can't go on as it is."""

    reason: Reason
    detail: str = ""
    conflicts: tuple[Conflict, ...] = ()


# A Decision is one that stands.
Ruling = Decision | Wait | Hold | Refuse


def judge(
    record: Record, config: Config, history: History, now: datetime, choice: Decision | None = None
) -> Ruling:
    """Rule on a packet, answering the question that follows from where it stands.

    A new one: who decides? With `choice`: does that stand? A waiting one: what does silence give?
    A decided one: may it be acted on now?
    """
    if record.decision:
        return _before_acting(record, history.approval or record.decision, config, history, now)
    if not record.review.escalated:
        return _at_intake(record, config, history)
    risk = record.risk_under(config)
    if choice:
        return _on_a_choice(record, choice, risk, config, history)
    return _on_silence(record, risk, Reason.PAUSED if history.pause else history.distrust)


def on_silence(record: Record, config: Config, history: History) -> Decision:
    """Return the decision that `judge` gives a waiting packet at its deadline."""
    ruling = judge(record, config, history, record.review.expires_at)
    assert isinstance(ruling, Decision)
    return ruling


def _at_intake(record: Record, config: Config, history: History) -> Ruling:
    if refusal := _beyond_limits(record, config):
        return refusal
    if earlier := (TASK_CANCELLED if history.is_cancelled else history.rejection):
        return earlier
    if (objection := record.risk.objection) and objection.is_denial:
        said: dict[str, Any] = {
            "reason_class": "against_policy",
            "note": objection.why,
            "detail": objection.why,
        }
        return Decision(Outcome.REJECTED, Source.RULE, Reason.DENIED, **said)
    # No quota refuses an answer that a reviewer asked for.
    if history.follows:
        return Wait(Reason.FOLLOWS, history.follows)
    allowed = None if _is_unasked(record, config) else allowed_by_rules(record, config, history)
    if history.is_over_quota and not allowed:
        return _default(record.packet, Outcome.SAFE_OPTION, Source.OVER_BUDGET, Reason.OVER_QUOTA)
    ruling = allowed or _by_policy(record, config, history)
    if isinstance(ruling, Wait):
        return ruling
    if history.is_being_rejected:
        return Wait(Reason.BEING_REJECTED)
    if history.pause and ruling.outcome == Outcome.OPTION:
        return _default(record.packet, Outcome.SAFE_OPTION, ruling.source, Reason.PAUSED)
    return ruling


def allowed_by_rules(record: Record, config: Config, history: History) -> Decision | None:
    """Return the decision of the rules that allow this packet's call, if they do and may."""
    if not (config.rules or history.allowances) or not (subject := _open_to_rules(record, config)):
        return None
    owner = barred_owner(record, config, record.risk.route)
    allowances = (
        each for each in history.allowances if not (isinstance(each, Allowance) and each.by == owner)
    )
    cover = cover_of(subject, [*config.rules, *allowances], history.uses)
    if not (cover.rules and record.packet.action):
        return None
    makers = tuple(dict.fromkeys(each.by for each in cover.rules if isinstance(each, Allowance)))
    counted = [each.key for each in cover.rules if isinstance(each, Allowance) or each.at_most is not None]
    key = record.packet.action.option_key
    return Decision(
        Outcome.OPTION, Source.RULE, Reason.ALLOWED, key, makers, detail=cover.why, used_rules=counted
    )


# Without a history a cap counts as spent, since a call that it covers wouldn't be waiting otherwise.
_CAPS_SPENT = History(uses=lambda rule: rule.at_most or 0)


def offers_on(record: Record, config: Config, history: History = _CAPS_SPENT) -> list[Offer]:
    """Return the rules that `Allow…` would add for this packet's call."""
    if not (subject := _open_to_rules(record, config)):
        return []
    cover = cover_of(subject, [*config.rules, *history.allowances], history.uses)
    return offers_for(subject, cover, masked_names(config, subject.tool))


def why_it_asks(record: Record, config: Config, history: History = _CAPS_SPENT) -> str:
    """Say why no rule has settled this packet's call, or nothing if there are no rules to."""
    if not (config.rules or history.allowances) or record.question.about_seq is not None:
        return ""
    if not (subject := Subject.of(record.packet, record.params)):
        return ""
    if objection := objection_to(subject, config.rules):
        return objection.why
    cover = cover_of(subject, [*config.rules, *history.allowances], history.uses)
    return "A rule allows it, but a person must still decide." if cover.rules else cover.why


def _open_to_rules(record: Record, config: Config) -> Subject | None:
    """Return the packet's call, unless more than its being irreversible calls for a person."""
    is_special = record.question.about_seq is not None or record.question.pruned or record.review.edit.number
    if is_special or not record.question.tool or _beyond_limits(record, config):
        return None
    risk = record.risk if record.stored is None else record.risk_under(config)
    return None if operator_insists(risk, config) else Subject.of(record.packet)


def _is_unasked(record: Record, config: Config) -> bool:
    action = record.packet.action
    return bool(action and action.ledger_only is True) and not operator_insists(record.risk, config)


def _by_policy(record: Record, config: Config, history: History) -> Decision | Wait:
    packet, risk, policy = record.packet, record.risk, config.escalation_policy
    if _is_unasked(record, config):
        return Decision(Outcome.UNASKED, Source.AGENT, Reason.UNASKED)
    if risk.must_escalate:
        return Wait(Reason.MUST_ESCALATE)
    if not risk.irreversible:
        if listed := risk.categories.intersection(policy.never_escalate):
            return _default(packet, Outcome.OPTION, Source.NEVER_ESCALATE, Reason.NEVER_ESCALATE, min(listed))
        if history.standing_answer:
            return history.standing_answer
    if history.budget_left is None or history.budget_left > 0:
        return Wait(Reason.WITHIN_BUDGET)
    fallbacks = policy.over_budget_fallback
    fallback = fallbacks.irreversible if risk.irreversible else fallbacks.reversible
    own = _on_silence(record, risk, None)
    if _BOLDNESS.index(own.outcome) < _BOLDNESS.index(_DEFAULTS[fallback]):
        return replace(own, source=Source.OVER_BUDGET, reason=Reason.OVER_BUDGET_AND_RISKY, detail=own.words)
    return _default(packet, _DEFAULTS[fallback], Source.OVER_BUDGET, Reason.OVER_BUDGET, fallback)


def _on_silence(record: Record, risk: Risk, distrust: Reason | None) -> Decision:
    packet = record.packet
    outcome, reason = _DEFAULTS[packet.default_action], Reason.DEFAULT_ACTION
    if risk.irreversible:
        outcome, reason = Outcome.ABORT_BRANCH, Reason.IRREVERSIBLE
    elif outcome is Outcome.OPTION:
        if packet.confidence == "low":
            outcome, reason = Outcome.SAFE_OPTION, Reason.LOW_CONFIDENCE
        elif risk.must_escalate:
            outcome, reason = Outcome.SAFE_OPTION, Reason.MUST_ESCALATE
        elif distrust:
            outcome, reason = Outcome.SAFE_OPTION, distrust
    if record.unreadable:
        reason = Reason.UNREADABLE
    return _default(packet, outcome, Source.TIMEOUT, reason, packet.default_action)


def _on_a_choice(record: Record, choice: Decision, risk: Risk, config: Config, history: History) -> Ruling:
    packet, action = record.packet, record.packet.action
    is_an_option = choice.outcome == Outcome.OPTION
    if is_an_option and action and choice.option_key == action.option_key:  # noqa: SIM102
        if refusal := _beyond_limits(record, config) or _denied(risk):
            return refusal
    goes_ahead = choice.option_key != packet.safe_option_key if is_an_option else False
    # Words can steer an agent too. They never run its action.
    if not (goes_ahead or (choice.outcome == Outcome.WRITE_IN and not action)):
        return choice  # one person is enough to stop something
    owner = barred_owner(record, config, risk.route)
    if owner and owner == history.at_hand:
        return Refuse(Reason.OWN_CALL, conflicts=(Conflict(None, Reason.OWN_CALL.worded()),))
    agreeing = tuple(person for person in choice.by if person not in (*history.removed, owner))
    if len(agreeing) < risk.approvals:
        return Wait(Reason.TOO_FEW_AGREE, f"{len(agreeing)} of {risk.approvals}")
    return replace(choice, by=agreeing)


def _before_acting(
    record: Record, approval: RecordedDecision, config: Config, history: History, now: datetime
) -> Ruling:
    if record.may_run and (refusal := _why_stale(record, approval, config, history, now)):
        return refusal
    return Hold(history.pause) if history.pause else approval


def _why_stale(
    record: Record, approval: RecordedDecision, config: Config, history: History, now: datetime
) -> Refuse | None:
    if record.question.pruned:
        return Refuse(Reason.PRUNED)
    if record.unreadable:
        return Refuse(Reason.BECAME_UNREADABLE)
    if now >= (ends_at := approval.at + parse_duration(config.escalation_policy.approval_lifetime)):
        return Refuse(Reason.RAN_OUT, iso(ends_at))
    if history.is_cancelled:
        return Refuse(Reason.CANCELLED_SINCE)
    if refusal := _beyond_limits(record, config):
        return Refuse(Reason.LIMIT_LOWERED, str(refusal.conflicts[0]))
    risk = record.assessed(config, record.review.edit.params)
    if refusal := _denied(risk):
        return refusal
    if (edited := history.edited_risk) and len({*approval.by} - {*history.removed}) < edited.approvals:
        return Refuse(Reason.NEEDS_OTHER_REVIEWERS, f"{edited.approvals}, on the route {edited.route}")
    if approval.source == Source.HUMAN:
        if (owner := barred_owner(record, config, risk.route)) and owner in approval.by:
            return None if len(approval.by) > risk.approvals else Refuse(Reason.OWN_CALL)
        is_short = risk.approvals > max(len(approval.by), 1)
        return Refuse(Reason.NEEDS_MORE_APPROVALS, str(risk.approvals)) if is_short else None
    if approval.outcome == Outcome.UNASKED:
        needs_person = operator_insists(risk, config)
    elif history.distrust:
        return Refuse(Reason.NEEDS_A_PERSON, history.distrust.worded())
    elif approval.source == Source.RULE:
        is_allowed = allowed_by_rules(record, config, History(allowances=history.allowances))
        return None if is_allowed else Refuse(Reason.NEEDS_A_PERSON, "no rule allows it any more")
    elif history.has_lost_its_standing_answer:
        return Refuse(Reason.NEEDS_A_PERSON, "the standing answer that did has been stopped")
    else:
        is_listed = not risk.categories.isdisjoint(config.escalation_policy.never_escalate)
        is_delisted = approval.source == Source.NEVER_ESCALATE and not is_listed
        needs_person = risk.irreversible or risk.must_escalate or is_delisted
    return Refuse(Reason.NEEDS_A_PERSON, "the policy now requires that") if needs_person else None


def barred_owner(record: Record, config: Config, route: str) -> str | None:
    """Return the owner of the packet's agent, if on this route they may only refuse."""
    key, rule = record.question.key, config.route(route).rule
    return config.owners.get(key) if key and rule and not rule.owner_may_approve else None


def operator_insists(risk: Risk, config: Config) -> bool:
    """Whether the config insists on a review.

    Every tool is irreversible until the config says otherwise, so that alone isn't the operator's word.
    """
    grave = set(config.escalation_policy.must_escalate) - {IRREVERSIBLE}
    return risk.approvals > 1 or risk.objection is not None or not grave.isdisjoint(risk.categories)


def _denied(risk: Risk) -> Refuse | None:
    if not (risk.objection and risk.objection.is_denial):
        return None
    return Refuse(
        Reason.NOW_DENIED, risk.objection.why, (Conflict(None, Reason.NOW_DENIED.worded(risk.objection.why)),)
    )


def _beyond_limits(record: Record, config: Config) -> Refuse | None:
    tool = None if record.question.pruned else record.question.tool
    conflicts = beyond_limits(config, tool, record.params) if tool else []
    # Without the message, which another config's masks might let quote a secret.
    return Refuse(Reason.BEYOND_LIMIT, str(conflicts[0].param), tuple(conflicts)) if conflicts else None


def _default(packet: Packet, outcome: Outcome, source: str, reason: Reason, detail: str = "") -> Decision:
    keys = {Outcome.OPTION: packet.recommendation.option_key, Outcome.SAFE_OPTION: packet.safe_option_key}
    return Decision(outcome, source, reason, keys.get(outcome), detail=detail)
