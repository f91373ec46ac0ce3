"""Why a packet waits, was decided as it was, or may not run. Logic compares these, and never their words."""

from enum import StrEnum


class Reason(StrEnum):
    """A reason's stored name, with the words that people read. `{}` stands for the detail of one case."""

    template: str

    def __new__(cls, name: str, template: str = "") -> "Reason":
        member = str.__new__(cls, name)
        member._value_, member.template = name, template
        return member

    # It waits for a person.
    WITHIN_BUDGET = "within_budget", "within budget"
    MUST_ESCALATE = "must_escalate", "must_escalate"
    FOLLOWS = "follows", "follows {}"
    BEING_REJECTED = "being_rejected", "the same action is being rejected"
    TOO_FEW_AGREE = "too_few_agree", "{} reviewers agree"
    ENDED_UNCLEARLY = "ended_unclearly", "an action ended unclearly"

    # A person decided.
    CHOSEN = "chosen", "chosen in {}"
    REJECTED = "rejected", "rejected in {}"
    WRITTEN = "written", "written in {}"
    IN_BULK = "in_bulk", "accepted in bulk"
    RECOUNTED = "recounted", "chosen, and counted again"

    # The policy decided.
    ALLOWED = "allowed", "allowed by rule: {}"
    # The same, where the receipt has told the caller, so that no worker needs to hear of it.
    ALLOWED_IN_PASSING = "allowed_in_passing", "allowed by rule: {}"
    DENIED = "denied", "denied by rule: {}"
    NEVER_ESCALATE = "never_escalate", "never_escalate: {}"
    STANDING_ANSWER = "standing_answer", "standing answer {}"
    REJECTED_BEFORE = "rejected_before", "rejected before, in {}"
    OVER_QUOTA = "over_quota", "quotas: pending_per_agent"
    OVER_BUDGET = "over_budget", "over_budget_fallback: {}"
    OVER_BUDGET_AND_RISKY = "over_budget_and_risky", "over budget, and {}"
    DEFAULT_ACTION = "default_action", "default_action: {}"
    IRREVERSIBLE = "irreversible", "irreversible"
    LOW_CONFIDENCE = "low_confidence", "low confidence"

    # Silence couldn't be taken for a yes.
    NEVER_SHOWN = "never_shown", "never shown although its post was due"
    OUTAGE = "outage", "its deadline fell in or just after an outage"
    LOST_CLICK = "lost_click", "a click on it couldn't be recorded"
    DELETED = "deleted", "its every card was deleted"
    RESTORED = "restored", "the database may have been restored, and an answer lost"
    UNREADABLE = "unreadable", "its stored copy can't be read"
    UNDONE = "undone", "a choice on it was taken back"
    PAUSED = "paused", "it was paused"
    REVOKED = "revoked", "the key that sent it was revoked"

    # Nobody had to decide.
    UNASKED = "unasked", "the agent wanted no review"
    TASK_CANCELLED = "task_cancelled", "task cancelled"
    WITHDRAWN_BY_AGENT = "withdrawn_by_agent", "withdrawn by the agent"
    WITHDRAWN_BY_OPERATOR = "withdrawn_by_operator", "withdrawn by the operator"
    OUTCOME_REPORTED = "outcome_reported", "the worker reported the outcome after all"

    # A choice is refused, or an approval is stale.
    BEYOND_LIMIT = "beyond_limit", "beyond the limit on {}"
    LIMIT_LOWERED = "limit_lowered", "The config has changed. {}"
    NOW_DENIED = "now_denied", "A rule denies it. {}"
    OWN_CALL = (
        "own_call",
        "On this route an agent's owner can refuse its call, but someone else must approve.",
    )
    PRUNED = "pruned", "The packet was pruned, so its parameters are gone."
    BECAME_UNREADABLE = "became_unreadable", "The stored packet can't be read."
    MAY_HAVE_RUN = "may_have_run", "The database was restored, so it may have run already. Check that first."
    RAN_OUT = "ran_out", "The approval ran out at {}."
    CANCELLED_SINCE = "cancelled_since", "The task was cancelled."
    NEEDS_MORE_APPROVALS = "needs_more_approvals", "The policy now requires {} approvals."
    NEEDS_OTHER_REVIEWERS = "needs_other_reviewers", "The edited call needs other approvals: {}."
    NEEDS_A_PERSON = "needs_a_person", "No person approved it, and {}."
    OTHER_CALL = "other_call", "The approval is for {}."
    NOBODY_ASKED = "nobody_asked", "Nobody was asked about it."

    OTHER = "other", "{}"

    def worded(self, detail: object = "") -> str:
        return self.template.format(detail)


# Each has a topic of the same name in the digest's report.
DISTRUSTED_SILENCE = (
    *(Reason.NEVER_SHOWN, Reason.OUTAGE, Reason.LOST_CLICK, Reason.DELETED, Reason.RESTORED),
    *(Reason.UNREADABLE, Reason.UNDONE, Reason.PAUSED, Reason.REVOKED),
)


class Explained:
    """Something that has a reason, and can say it in words."""

    __slots__ = ()
    reason: Reason
    detail: str

    @property
    def words(self) -> str:
        return self.reason.worded(self.detail)
