"""Finding packets for the command line, and saying why each one's branch stands where it does."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import sqlalchemy as sa

from asklater.domain.ledger import Resumed, Unfinished
from asklater.domain.masking import Mask
from asklater.domain.pauses import pause_on
from asklater.domain.record import Record
from asklater.domain.text import canonical
from asklater.domain.times import in_words
from asklater.domain.view import View
from asklater.service.transaction import Transaction
from asklater.service.views import views
from asklater.storage import records, unfinished, workers
from asklater.storage.tables import labels, packets, refusals

_PAGE = 200


@dataclass(frozen=True)
class Search:
    pending: bool | None = None
    unfinished: bool = False
    task: str | None = None
    agent: str | None = None
    route: str | None = None
    branch: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)

    def fits(self, task_id: str | None, resume: Any, labels: Mapping[str, str]) -> bool:
        branch = resume.get("branch") if isinstance(resume, dict) else None
        name = (
            task_id if branch is None else branch if isinstance(branch, str) else canonical(branch).decode()
        )
        return (
            self.task in (None, task_id)
            and self.branch in (None, name)
            and self.labels.items() <= labels.items()
        )


def find(tx: Transaction, search: Search, limit: int) -> list[Record]:
    """Return the matching packets: the queue in digest order, or history with the newest first."""
    equal = {"task_id": search.task, "raised_by": search.agent, "route": search.route}
    query = sa.select(packets.c.seq).where(
        *(packets.c[name] == value for name, value in equal.items() if value)
    )
    if search.pending is not None:
        query = query.where(records.PENDING if search.pending else ~records.PENDING)
    if search.unfinished:
        query = query.where(unfinished.condition(tx.db, tx.config, tx.now))
    newest_first: sa.ColumnElement[int] = packets.c.seq
    if search.labels:
        rarest, *others = sorted(
            map(_labelled, search.labels.items()), key=lambda each: _how_common(tx, each)
        )
        newest_first = (first := rarest.subquery()).c.packet_seq
        query = query.join(first, newest_first == packets.c.seq)
        # As values, since PostgreSQL would turn EXISTS into a join that reads all of a common label.
        looked_up = (each.where(labels.c.packet_seq == packets.c.seq).scalar_subquery() for each in others)
        query = query.where(*(each.is_not(None) for each in looked_up))
    if search.branch:
        # Branches have no index, which intake would pay for. JSON has only one likely spelling of a word.
        word = max(re.findall(r"[A-Za-z0-9_.-]*", search.branch), key=len)
        query = query.where(packets.c.body.contains(word, autoescape=True))
    query = query.order_by(*(records.DIGEST_ORDER if search.pending else [newest_first.desc()]))
    seqs = tx.db.scalars(query if search.branch else query.limit(limit)).all()
    pages = (seqs[start : start + _PAGE] for start in range(0, len(seqs), _PAGE))
    found = (record for page in pages for record in map(records.by_seq(tx.db, page).__getitem__, page))
    return list(
        islice((r for r in found if search.fits(r.question.task_id, r.packet.resume, r.labels)), limit)
    )


def _labelled(label: tuple[str, str]) -> sa.Select[Any]:
    return sa.select(labels.c.packet_seq).where(labels.c.name == label[0], labels.c.value == label[1])


def _how_common(tx: Transaction, labelled: sa.Select[Any]) -> int:
    return len(tx.db.scalars(labelled.limit(_PAGE)).all())


def find_invalid(tx: Transaction, search: Search, limit: int) -> list[dict[str, Any]]:
    """Return the statuses of matching invalid packets, newest first. They have no agent or route."""
    if search.agent or search.route:
        return []
    statuses = tx.db.scalars(sa.select(refusals.c.status).order_by(refusals.c.at.desc()))
    with closing(statuses):
        found = (s for s in statuses if search.fits(s.get("task_id"), s.get("resume"), s.get("labels", {})))
        return list(map(invalid_as_shown, islice(found, limit)))


def invalid_as_shown(status: dict[str, Any]) -> dict[str, Any]:
    """Mask an invalid packet's status and drop its `resume`. It has no record, and so no view."""
    return Mask().prose({name: value for name, value in status.items() if name != "resume"})


def with_standing(tx: Transaction, found: Sequence[Record]) -> tuple[list[View], dict[int, dict[str, Any]]]:
    """Return the records' views, and by packet, what its agent owes and why its branch stands as it does."""
    explainer, shown = _Explainer(tx), views(tx, found, are_being_shown=False)
    return shown, {
        record.seq: {
            "unfinished": explainer.unfinished(record),
            "why": view.mask.prose(explainer.why(record)),
        }
        for record, view in zip(found, shown, strict=True)
    }


class _Explainer:
    def __init__(self, tx: Transaction) -> None:
        self._tx, self._present = tx, workers.present(tx.db, tx.now)

    def unfinished(self, record: Record) -> Unfinished | None:
        is_in_hand = record.unfinished == Unfinished.NO_WORKER and self._has_worker(record)
        return None if is_in_hand else record.unfinished

    def why(self, record: Record) -> str:
        return "; ".join(self._waiting(record) if record.pending else self._decided(record))

    def _has_worker(self, record: Record) -> bool:
        return (record.question.key or "", record.packet.pipeline or "") in self._present

    def _waiting(self, record: Record) -> Iterator[str]:
        tx, review, route = self._tx, record.review, self._tx.config.route(record.risk.route)
        if review.held:
            yield "chosen, and can still be undone"
        elif review.shown_at:
            yield f"shown {in_words(tx.now - review.shown_at)} ago, and waits for a reviewer of {route.name}"
        else:
            digest_at = route.digest.schedule.next_after(tx.now)
            yield f"not shown yet; the next digest is in {in_words(digest_at - tx.now)}"
        if review.votes:
            yield f"{len(review.votes)} of {record.risk.approvals} have chosen"
        yield f"times out in {in_words(review.expires_at - tx.now)}"
        yield from self._paused(record)

    def _decided(self, record: Record) -> Iterator[str]:
        owed, pipeline = record.unfinished, record.packet.pipeline
        if owed == Unfinished.DEAD_LETTER:
            is_dead = record.resumed == Resumed.DEAD_LETTER
            yield (
                "a dead letter: fix the handler, then `asklater redeliver`"
                if is_dead
                else "being redelivered"
            )
        elif owed == Unfinished.UNRUN:
            yield "approved, and not run yet"
            yield from self._paused(record)
        elif record.effect:
            yield " ".join(
                filter(None, [f"the action is {record.effect.state}.", record.effect.reason])
            ).rstrip(".")
        elif owed is None:
            yield "resumed" if record.resumed else "its agent can read the decision"
        if owed in (Unfinished.UNRUN, Unfinished.NO_WORKER) and record.review.awaits_worker:
            yield from self._worker(
                record, f"the pipeline {pipeline}" if pipeline else "packets without a pipeline"
            )

    def _worker(self, record: Record, whose: str) -> Iterator[str]:
        resume = record.packet.resume
        if not self._has_worker(record):
            yield f"no worker is running for {whose}"
        elif record.ledger.is_held_back:
            return
        elif record.resumed:
            yield "its handler ended without running it"
        elif isinstance(resume, dict) and isinstance(siblings := resume.get("wait_for"), list):
            yield f"its worker waits for all of {', '.join(map(str, siblings))}"
        else:
            yield "its worker hasn't finished with it"

    def _paused(self, record: Record) -> Iterator[str]:
        if pause := pause_on(record, self._tx.pauses, self._tx.config):
            yield f"paused by {pause.by}: {pause.reason}"
