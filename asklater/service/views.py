"""Turning records into the views that people see. Call these outside the write lock."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast

from asklater.domain.answers import Person, Result
from asklater.domain.judge import on_silence
from asklater.domain.masking import Mask, hidden
from asklater.domain.posts import Post, ReportLine, is_direct
from asklater.domain.record import Record
from asklater.domain.view import View, view_of
from asklater.service.batching import by_bytes
from asklater.service.review import histories
from asklater.service.reviewers import may_decide, scope_of, shows_its_cards
from asklater.service.transaction import Context, Transaction
from asklater.storage.messages import Message
from asklater.storage.posts import post_of

_AT_A_TIME = 2**17  # bytes, between which a click goes first


def views(tx: Transaction, records: Iterable[Record], *, are_being_shown: bool = True) -> list[View]:
    shown: list[View] = []
    for some in by_bytes(records, lambda each: each.size, _AT_A_TIME):
        if shown:
            tx.context.database.give_way()
        waiting = [each for each in some if each.waiting and not isinstance(each, View)]
        pasts = histories.of_waiting(tx, waiting, are_being_shown=are_being_shown)
        fates = {r.seq: on_silence(r, tx.config, past) for r, past in zip(waiting, pasts, strict=True)}
        shown += [view_of(each, tx.config, fates.get(each.seq)) for each in some]
    return shown


def viewed(context: Context, results: Sequence[Result]) -> list[Result[View]]:
    with context.reading() as tx:
        shown = iter(views(tx, (each.record for each in results if each.record)))
    return [
        Result(e.verdict, next(shown) if e.record else None, e.conflicts, e.words, e.was_so) for e in results
    ]


def view_of_post(tx: Transaction, message: Message) -> Post[View]:
    """Return what a message shows, without the packets that its readers no longer review."""
    post, config = post_of(tx.db, message), tx.config

    def is_theirs(record: Record) -> bool:
        if is_direct(message.channel):
            return may_decide(tx, record, Person(message.channel))
        route = config.route(record.risk.route)
        channels = (route.channel, route.channel_for("backup"))
        return route.name == config.route(message.route).name or message.channel in channels

    everything = [*post.cards, *post.listed, *post.routine_in_thread, *post.spot_checks, *post.unfinished]
    theirs = {each.seq: each for each in everything if is_theirs(each)}
    is_seen = shows_its_cards(tx.db, config, message, tx.now)
    shown = dict(zip(theirs, views(tx, theirs.values(), are_being_shown=is_seen), strict=True))

    def of(records: list[Record]) -> list[View]:
        return [shown[each.seq] for each in records if each.seq in shown]

    def line(each: ReportLine) -> ReportLine[View]:
        view = view_of(each.record, config) if each.record else None
        return ReportLine(
            each.topic, view, (view.mask if view else Mask()).prose(each.detail), each.follow_up
        )

    has_left = is_direct(message.channel) and not scope_of(tx.db, config, Person(message.channel))
    return replace(
        cast(Post[View], post),
        cards=of(post.cards),
        listed=of(post.listed),
        routine_in_thread=of(post.routine_in_thread),
        spot_checks=of(post.spot_checks),
        unfinished=of(post.unfinished),
        report=[] if has_left else list(map(line, post.report)),
        pauses=[replace(each, reason=hidden(each.reason)) for each in post.pauses],
        content=Mask().prose(post.content),
        moved=sum(each.seq not in shown for each in post.cards),
    )
