"""`asklater redeliver`: a second chance for a dead letter."""

from asklater.cli import card
from asklater.cli.browse import PacketId
from asklater.cli.failures import refuse
from asklater.cli.output import say


def redeliver(packet_id: PacketId) -> None:
    """Hand a decision to the resume workers again, as after a dead letter."""
    from asklater.cli.database import service_context
    from asklater.service.effects import resumes

    with service_context() as context:
        record = resumes.redeliver(context, packet_id)
    if record is None:
        raise refuse(card.unknown(packet_id))
    if record.pending:
        raise refuse("This packet is still pending, so there is no decision to deliver.")
    if record.question.pruned:
        raise refuse("This packet was pruned, so the `resume` that its branch needs is gone.")
    say(
        f"The service delivers it again, as revision {record.revision}. An action that ran doesn't run again."
    )
