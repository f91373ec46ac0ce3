"""`asklater pause`, `unpause` and `withdraw`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from asklater.cli.browse import storable
from asklater.cli.card import pause_in_words
from asklater.cli.decide import member_id
from asklater.cli.output import AsJson, print_json, refuse, say, warn
from asklater.domain.pauses import OPERATOR, Pause, Target
from asklater.domain.text import count

Agent = Annotated[str | None, typer.Option(metavar="GLOB", callback=storable, help="Only this agent or key.")]
Tool = Annotated[str | None, typer.Option(metavar="GLOB", callback=storable, help="Only this tool.")]
By = Annotated[
    str | None,
    typer.Option(
        "--as",
        metavar="MEMBER",
        callback=lambda text: text and member_id(text),
        help="Your Slack member id, for the record.",
    ),
]


def pause(
    reason: Annotated[str, typer.Option(metavar="TEXT", callback=storable, help="Reviewers see this.")],
    agent: Agent = None,
    tool: Tool = None,
    by: By = None,
) -> None:
    """Start no action, and let no rule or timeout go ahead, until `unpause`."""
    from asklater.cli.database import service_context
    from asklater.service.admin import pausing

    with service_context() as context:
        pausing.pause(context, target := Target(agent, tool), reason, by or OPERATOR)
        is_known = pausing.is_known(context, target)
    say(f"Paused {target}. People can still decide, and `asklater unpause` wakes what they approve.")
    if not is_known:
        warn("No recent packet matches, so this pause may hold nothing. `asklater status` names the agents.")


def unpause(agent: Agent = None, tool: Tool = None, by: By = None) -> None:
    """Lift pauses.

    That is every pause, or only your own with --as, or the one that was made with these options."""
    from asklater.cli.database import service_context
    from asklater.service.admin import pausing

    with service_context() as context:
        lifted, left, woken = pausing.unpause(context, Target(agent, tool), by or OPERATOR)
    if left and not lifted:
        raise refuse(f"No pause was made with these options.{_still(left)}")
    named = "; ".join(
        str(each.target) + ("" if each.by == (by or OPERATOR) else f" ({each.by} is told)") for each in lifted
    )
    say(
        f"Unpaused {named}. {count(woken, 'branch', 'branches')} woken.{_still(left)}"
        if lifted
        else "Nothing is paused."
    )


def _still(pauses: Sequence[Pause]) -> str:
    return "".join(f"\nStill paused: {pause_in_words(each)}" for each in pauses)


def withdraw(
    agent: Annotated[str, typer.Option(metavar="GLOB", callback=storable, help="The agent's or key's name.")],
    as_json: AsJson = False,
) -> None:
    """Withdraw all of an agent's pending packets."""
    from asklater.cli.database import service_context
    from asklater.service.admin import pausing

    with service_context() as context:
        withdrawn = pausing.withdraw_all(context, agent)
    if as_json:
        print_json({"withdrawn": withdrawn})
    else:
        say(
            f"Withdrew {count(withdrawn, 'packet')}."
            + (" `asklater list` shows what is left." if not withdrawn else "")
        )
