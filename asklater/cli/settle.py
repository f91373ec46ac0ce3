"""`asklater settle`: the last word on an action whose outcome was unknown."""

from typing import Annotated

import typer

from asklater.cli.browse import PacketId
from asklater.cli.decide import member_id
from asklater.cli.failures import refuse
from asklater.cli.output import say
from asklater.domain.answers import Person


def settle(
    packet_id: PacketId,
    reviewer: Annotated[
        str, typer.Option("--as", metavar="REVIEWER", callback=member_id, help="Your Slack member id.")
    ],
    ran: Annotated[bool, typer.Option("--ran", help="It took place.")] = False,
    did_not_run: Annotated[bool, typer.Option("--did-not-run", help="It had no effect.")] = False,
) -> None:
    """Record whether an action took place, after checking the other system."""
    from asklater.cli.database import in_a_reviewers_name, wait_until_published
    from asklater.service.effects import settlement

    if ran == did_not_run:
        raise typer.BadParameter("give exactly one of --ran and --did-not-run")
    with in_a_reviewers_name() as context:
        if why := settlement.settle(context, packet_id, Person(reviewer), ran):
            raise refuse(f"Nothing changed. {why}")
        wait_until_published(context, packet_id)
    say(f"The action is {'committed' if ran else 'failed'} and won't run. A waiting branch wakes.")
