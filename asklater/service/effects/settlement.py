"""A person's word on whether an action took place, where the ledger can't know."""

from asklater.domain.answers import Person, Verdict
from asklater.domain.effects import EffectState
from asklater.service.context import Context
from asklater.service.effects import ledgers
from asklater.service.review.decisions import NO_COMMAND_LINE, check

# After a restore, an action that ran can read as merely approved.
_OPEN = (EffectState.ESCALATED, EffectState.APPROVED, EffectState.STALE)


def settle(context: Context, packet_id: str, person: Person, ran: bool) -> str | None:
    """Why nothing changed, if nothing did."""
    with context.transaction() as tx:
        result = check(tx, packet_id, person)
        if result.verdict is Verdict.NOT_A_REVIEWER:
            return f"{person.id} is not a reviewer of this packet's route."
        if (record := result.record) is None:
            return f"No packet has the id {packet_id!r}."
        if not tx.config.review.command_line:
            return NO_COMMAND_LINE
        if record.question.about_seq is not None:
            [about] = tx.load(record.question.about_seq)
            return f"This is the question about an action. The action's own id is {about.id!r}."
        if not record.may_run:
            return "This packet has no approved action."
        ledger = record.ledger
        was_stale = ledger.state == EffectState.STALE
        if ledger.state not in _OPEN:
            return f"The action is {ledger.state}. Only an escalated, stale or unrun one can be settled."
        # Its route may need several people to agree.
        if (inquiry := tx.find(ledger.question_id or "")) and inquiry.pending:
            return (
                f"Reviewers are still being asked. Answer that first: `asklater show {ledger.question_id}`."
            )
        if ran:
            ledger.rest(EffectState.COMMITTED, "A reviewer said so from the command line.")
        else:
            ledger.rest(
                EffectState.FAILED, "A reviewer said from the command line that it didn't take place."
            )
        tx.log("settled", person.id, record, detail={"ran": ran})
        ledger.is_awaited = not was_stale  # a branch that has moved on isn't woken
        ledgers.keep(tx, record, ledger, person.id)
        return None
