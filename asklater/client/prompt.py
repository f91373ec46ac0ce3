"""The text that tells a model when and how to ask."""

from asklater.domain.status import Status
from asklater.domain.text import count
from asklater.domain.times import iso

UNLIMITED = "There is no limit on questions for this task, but each one costs a person's attention."
UNKNOWN = "Your remaining budget of questions isn't known right now. Assume that it is nearly spent."

_SPENT = (
    "You have 0 questions left for this task. A further question is settled by the operator's fallback "
    "and reaches no person, unless it is one that must always be asked."
)
_ADVICE = """\
You can put a question to a human reviewer. Answers come in batches, often hours later, so carry on \
with work that doesn't depend on the answer.
{budget}
Always ask before an action that can't be undone or that crosses a security boundary, whatever the budget.
Settle naming, style and other small, reversible choices yourself.
When you ask:
- Put one decision in one sentence, with two to four options and the consequence of each.
- Recommend one, with your confidence (low, medium or high) and your reason. Name the safest one too.
- Include the few facts or lines of code needed to decide in a minute. The reviewer won't open links.
- Attach a longer diff, log or table as `evidence`. If a reviewer asks you something, answer in a new \
question whose `follows` names the first; that costs no budget.
- Say what you already tried, what breaks if the choice is wrong, and whether it can be undone.
- Say how long you can wait, and what should happen if nobody answers.
If a question comes back invalid, fix every field that its errors name and send it again."""


def describe_budget(remaining: int | None) -> str:
    if remaining is None:
        return UNLIMITED
    if remaining <= 0:
        return _SPENT
    return f"You have {count(remaining, 'question')} left for this task, shared with its other agents."


def describe_policy(receipt: Status | None) -> str:
    """Describe the budget and policy for a prompt, from a budget query's receipt if there is one."""
    if receipt is None:
        return UNKNOWN
    lines, grave = [describe_budget(receipt.budget_remaining)], getattr(receipt, "must_escalate", [])
    if receipt.next_digest_at:
        lines.append(f"The reviewer next looks at {iso(receipt.next_digest_at)}; wait at least that long.")
    if grave:
        lines.append(
            f"These categories always reach a person, under exactly these names: {', '.join(grave)}."
        )
    if others := [name for name in getattr(receipt, "categories", []) if name not in grave]:
        lines.append(f"The other categories are: {', '.join(others)}.")
    return " ".join(lines)


def advice(budget: str) -> str:
    return _ADVICE.format(budget=budget)
