"""`Review all`: going through a reviewer's queue in one modal, in the order that it had on opening."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import NamedTuple

from asklater.blocks import replies, review_all
from asklater.blocks.frame import Move, Origin, Surface
from asklater.blocks.group import group_card
from asklater.blocks.kit import Json, modal
from asklater.bot.bot import Bot
from asklater.bot.interaction import Interaction, with_memory
from asklater.bot.private_replies import Draft, Place, update_modal
from asklater.bot.slack import FAULTS
from asklater.domain.answers import Person, Result, Verdict
from asklater.domain.groups import LARGEST_GROUP, gathered
from asklater.domain.view import View
from asklater.service.batching import first_by_bytes
from asklater.service.review import queues, sittings

# Their numbers travel in the view's 3,000 characters of memory.
_A_ROUND, _MOST_JOINING = 100, 50
_MOVES_ON = (Verdict.DECIDED, Verdict.RECORDED, Verdict.COUNTED, Verdict.HANDED_OVER, Verdict.ALREADY_COUNTED)

_NOT_A_REVIEWER = modal("Nothing to review", replies.say(replies.NOT_A_REVIEWER).blocks)

Steps = list[list[int]]


def step(interaction: Interaction) -> None:
    how, steps = interaction.action["action_id"].partition(":")[2], interaction.place.steps
    if how == Move.BACK:
        _show(interaction, steps, int(interaction.value) - 1)
    elif how == Move.SKIP:
        _show(interaction, steps, int(interaction.value) + 1, onwards=True)
    elif how == Move.EACH:
        _open_each(interaction, steps)
    else:
        where = {"after" if how == Move.ALL else "at": int(interaction.value)}
        interaction.bot.background.run(lambda: _start(interaction, **where))


def _open_each(interaction: Interaction, steps: Steps) -> None:
    """Give a group's waiting members a step each. Its decided ones share one, which lists their answers."""
    at = _position(steps, interaction.ref.seq)
    members = steps[at] if steps[at:] else [ref.seq for ref in interaction.refs]
    found = queues.visible_to(interaction.context, interaction.person, members)
    if not found:
        interaction.show_modal(_NOT_A_REVIEWER)
        return
    done = [seq for seq in members if seq in found and not found[seq].waiting]
    steps = [
        *steps[:at],
        *filter(None, [done]),
        *([seq] for seq in members if seq not in done),
        *steps[at + 1 :],
    ]
    _show(interaction, steps, _position(steps, interaction.ref.seq))


def after(interaction: Interaction, results: Sequence[Result[View]]) -> None:
    """Move on from a card that needs no more from this person, and go back to one that does."""
    steps, first = interaction.place.steps, next((each for each in results if each.took_effect), results[0])
    at = _position(steps, first.record.seq if first.record else interaction.ref.seq)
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
    interaction.redraw(lambda: interaction.send_modal(with_memory(view, interaction.place), root))


def follow_sittings(bot: Bot) -> None:
    """Put a task's next question in front of whoever still has the end of `Review all` open."""
    for user, left_open in sittings.open_reviews(bot.context).items():
        place, person = Place.read(left_open["place"]), Person(user, left_open["outsider"])
        if not _joining(bot, person, place.steps):
            continue
        sittings.note_open_review(bot.context, user, None)
        page = _page(bot, person, place, len(place.steps), onwards=True)
        try:
            draft = update_modal(bot.client, page.view, left_open["id"], left_open["hash"])
        except FAULTS:
            continue  # most likely it was closed, and they have the direct message
        _record(bot, person, page, draft)


def _start(interaction: Interaction, after: int = 0, at: int = 0) -> None:
    if not queues.reviewed_by(interaction.context, interaction.person):
        interaction.show_modal(_NOT_A_REVIEWER)
        return
    interaction.place = replace(interaction.place, after=after)
    waiting = _open_after(interaction.bot, interaction.person, after)
    # Large packets make a short round, since Slack waits only three seconds for it.
    a_round = first_by_bytes(islice(waiting, _A_ROUND), lambda each: each.size)
    groups = gathered(a_round, interaction.context.config)
    steps = [[each.seq for each in group] for group in groups]
    if at and _position(steps, at) == len(steps):
        steps.insert(0, [at])
    _show(interaction, steps, _position(steps, at) if at else 0)


def _position(steps: Steps, seq: int) -> int:
    return next((at for at, members in enumerate(steps) if seq in members), len(steps))


def _is_open(record: View, person: Person) -> bool:
    """Whether a packet still needs this person: they have neither chosen nor handed it over."""
    referral = record.review.referral
    return record.waiting and person.id not in record.choosers and not (referral and referral.by == person.id)


class _Page(NamedTuple):
    view: Json
    members: list[View]  # none at the end
    place: Place


def _show(
    interaction: Interaction, steps: Steps, at: int, above: Sequence[Json] = (), *, onwards: bool = False
) -> None:
    def draw() -> None:
        bot, person = interaction.bot, interaction.person
        place = replace(interaction.place, surface=Surface.REVIEW, steps=steps)
        page = _page(bot, person, place, at, above, onwards=onwards)
        root = interaction.modal["root_view_id"] if interaction.modal else None
        _record(bot, person, page, interaction.send_modal(page.view, root))

    if interaction.place.surface == Surface.REVIEW:
        interaction.redraw(draw)
    else:
        interaction.bot.background.run(draw)


def _page(
    bot: Bot, person: Person, place: Place, at: int, above: Sequence[Json] = (), *, onwards: bool
) -> _Page:
    """Draw the card at a step, or the end.

    `onwards` skips what colleagues have decided meanwhile, and takes in what a sitting has brought.
    """
    context, frame, steps = bot.context, bot.frame(Origin(Surface.REVIEW)), place.steps
    if onwards:
        steps = [*steps[:at], *([seq] for seq in _joining(bot, person, steps)), *steps[at:]]
    place = replace(place, steps=steps)
    for position in range(at, len(steps)):
        found = queues.visible_to(context, person, steps[position])
        members = [found[seq] for seq in steps[position] if seq in found]
        if any(_is_open(each, person) or not onwards for each in members):
            alike = _alike_from(bot, person, members, steps[position + 1 :])
            view = review_all.one_card(members, position, len(steps), above, frame, alike)
            return _Page(with_memory(view, place), members, place)
    seqs = [seq for each in steps for seq in each]
    found = queues.visible_to(context, person, seqs)
    passed = [found[seq] for seq in seqs if seq in found]
    view = review_all.the_end(
        passed, person.id, len(steps), _rest(bot, person, place.after, found), above, frame
    )
    return _Page(with_memory(view, place), [], place)


def _alike_from(bot: Bot, person: Person, members: list[View], following: Steps) -> list[View]:
    """Return a card with the rest of the group that it was opened from, if any."""
    if members[1:] or not _is_open(members[0], person):
        return []
    seqs = [each[0] for each in takewhile(lambda each: not each[1:], following[: LARGEST_GROUP - 1])]
    alike = members
    for some in (seqs[:1], seqs):  # most cards have no such neighbour, which one look shows
        found = queues.visible_to(bot.context, person, some)
        others = [found[seq] for seq in some if seq in found and _is_open(found[seq], person)]
        if others and not (alike := gathered([*members, *others], bot.context.config, in_runs=True)[0])[1:]:
            break
    return alike if alike[1:] else []


def _joining(bot: Bot, person: Person, steps: Steps) -> list[int]:
    known = {seq for each in steps for seq in each}
    new = [seq for seq in sittings.sent_to(bot.context, person.id) if seq not in known]
    return new[: max(_A_ROUND + _MOST_JOINING - len(known), 0)]


def _record(bot: Bot, person: Person, page: _Page, sent: Draft | None) -> None:
    if sent and page.members:
        queues.note_shown(bot.context, sent.shown(page.members), bot.context.clock())
    elif sent:
        view = {"id": sent.view["id"], "hash": sent.view["hash"], "outsider": person.outsider}
        sittings.note_open_review(
            bot.context,
            person.id,
            view
            | {"place": {"surface": Surface.REVIEW, "after": page.place.after, "steps": page.place.steps}},
        )


def _rest(bot: Bot, person: Person, start: int, passed: Collection[int]) -> int | None:
    """Where a next round would start, if questions wait that this one didn't hold. Later ones come first."""
    for before in dict.fromkeys([start, 0]):
        for record in _open_after(bot, person, before):
            if record.seq not in passed:
                return before
            before = record.seq
    return None


def _open_after(bot: Bot, person: Person, after: int) -> Iterator[View]:
    while page := queues.queue_of(bot.context, person, after, _A_ROUND):
        yield from (each for each in page if _is_open(each, person))
        after = page[-1].seq
