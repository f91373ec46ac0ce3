"""`Review all`: going through a reviewer's queue in one modal, in the order that it had on opening."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from asklater.blocks import replies, review_all
from asklater.blocks.frame import Move, Origin, Surface
from asklater.blocks.group import group_card
from asklater.blocks.kit import Json, modal
from asklater.bot.interaction import Interaction
from asklater.domain.answers import Result, Verdict
from asklater.domain.groups import gathered
from asklater.domain.view import View
from asklater.service.review import queues

# Their numbers travel in the view's 3,000 characters of memory.
_A_ROUND = 100
_MOVES_ON = (Verdict.DECIDED, Verdict.COUNTED, Verdict.HANDED_OVER, Verdict.ALREADY_COUNTED)

Steps = list[list[int]]


def step(interaction: Interaction) -> None:
    how, steps = interaction.action["action_id"].partition(":")[2], interaction.place.steps
    if how == Move.BACK:
        _show(interaction, steps, int(interaction.value) - 1)
    elif how == Move.SKIP:
        _show(interaction, steps, int(interaction.value) + 1, onwards=True)
    elif how == Move.EACH:
        at = _position(steps, interaction.ref.seq)
        members = steps[at] if steps[at:] else [ref.seq for ref in interaction.refs]
        steps = [*steps[:at], *([seq] for seq in members), *steps[at + 1 :]]
        _show(interaction, steps, _position(steps, interaction.ref.seq))
    else:
        _start(interaction, **{"after" if how == Move.ALL else "at": int(interaction.value)})


def after(interaction: Interaction, results: Sequence[Result[View]]) -> None:
    """Move on from a card that needs no more from this person, and go back to one that does."""
    steps, first = interaction.place.steps, next((each for each in results if each.took_effect), results[0])
    at = _position(steps, interaction.ref.seq)
    moves_on = first.verdict in _MOVES_ON or (
        first.record is not None and not first.record.waiting and first.verdict is not Verdict.FLAGGED
    )
    frame = interaction.frame(Origin(Surface.MODAL))
    decided = [each.record for each in results if each.record and each.verdict is Verdict.DECIDED]
    # A plain success needs only its line.
    receipt = (
        group_card(decided, frame) if len(decided) == len(results) else replies.explain(results, frame).blocks
    )
    _show(interaction, steps, at + moves_on, receipt, onwards=moves_on)


def confirm(interaction: Interaction, confirmation: Json) -> None:
    assert interaction.modal
    view, root = (
        review_all.in_place(confirmation, _position(interaction.place.steps, interaction.ref.seq)),
        interaction.modal["id"],
    )
    interaction.redraw(lambda: interaction.send_modal(interaction.with_memory(view), root))


def _start(interaction: Interaction, after: int = 0, at: int = 0) -> None:
    page = queues.queue_of(interaction.context, interaction.person, after, _A_ROUND)
    if page is None:
        interaction.show_modal(modal("Nothing to review", replies.say(replies.NOT_A_REVIEWER).blocks))
        return
    theirs = [each for each in page.records if _is_open(each, interaction)]
    theirs.sort(key=lambda each: bool(each.review.referral and each.review.referral.by == interaction.user))
    groups = gathered(theirs, interaction.context.config)
    steps = [[each.seq for each in group] for group in groups]
    if at and _position(steps, at) == len(steps):
        steps.insert(0, [at])
    _show(interaction, steps, _position(steps, at) if at else 0)


def _position(steps: Steps, seq: int) -> int:
    return next((at for at, members in enumerate(steps) if seq in members), len(steps))


def _is_open(record: View, interaction: Interaction) -> bool:
    return record.waiting and interaction.user not in record.choosers


def _show(
    interaction: Interaction, steps: Steps, at: int, above: Sequence[Json] = (), *, onwards: bool = False
) -> None:
    """Show the card at a step, or the end. `onwards` skips what colleagues have decided meanwhile."""

    def draw() -> None:
        context, person, frame = (
            interaction.context,
            interaction.person,
            interaction.frame(Origin(Surface.REVIEW)),
        )
        position, members = at, []
        while position < len(steps):
            found = queues.visible_to(context, person, steps[position])
            members = [found[seq] for seq in steps[position] if seq in found]
            if any(_is_open(each, interaction) or not onwards for each in members):
                break
            position, members = position + 1, []
        if members:
            view = review_all.one_card(members, position, len(steps), above, frame)
        else:
            seqs = [seq for each in steps for seq in each]
            found = queues.visible_to(context, person, seqs)
            passed = [found[seq] for seq in seqs if seq in found]
            view = review_all.the_end(passed, person.id, len(steps), _rest(interaction, found), above, frame)
        place = replace(interaction.place, surface=Surface.REVIEW, steps=steps)
        root = interaction.modal["root_view_id"] if interaction.modal else None
        draft = interaction.send_modal(interaction.with_memory(view, place), root)
        queues.note_shown(context, draft.shown(members) if draft else [], context.clock())

    if interaction.place.surface == Surface.REVIEW:
        interaction.redraw(draw)
    else:
        interaction.bot.background.run(draw)


def _rest(interaction: Interaction, passed: Collection[int]) -> int | None:
    """Where a next round would start, if questions wait that this one didn't hold."""
    before = 0
    while (
        page := queues.queue_of(interaction.context, interaction.person, before, 2 * _A_ROUND)
    ) and page.after == before:
        for record in page.records:
            if record.seq not in passed and _is_open(record, interaction):
                return before
            before = record.seq
        if page.earlier + len(page.records) >= page.total:
            break
    return None
