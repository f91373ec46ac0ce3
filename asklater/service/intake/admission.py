"""Admitting packets: repeats, quotas, follow-ups and the policy, in a fixed number of queries."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa

from asklater.domain.answers import NEEDS_INFORMATION, Person
from asklater.domain.config import Quotas
from asklater.domain.decision import Decision
from asklater.domain.judge import History, Refuse, Wait, judge
from asklater.domain.keys import spenders
from asklater.domain.ledger import Ledger
from asklater.domain.packet import RETURNED_FIELDS, Packet, labels_in, packet_key
from asklater.domain.pauses import pause_on
from asklater.domain.phases import Phase
from asklater.domain.posts import Kind
from asklater.domain.reasons import Reason
from asklater.domain.record import Record, Referral
from asklater.domain.risk import Risk, assess, category_meant
from asklater.domain.status import ErrorCode, Problem, Source
from asklater.domain.times import iso
from asklater.domain.validation import Parsed, problem_at, sound_fields
from asklater.service.intake.receipts import Receipt, invalid
from asklater.service.notify import immediate_posts
from asklater.service.review import homes, sittings
from asklater.service.review.resolution import resolve
from asklater.service.reviewers import may_decide, still_reviews
from asklater.service.transaction import Transaction
from asklater.storage import agents, feed, messages, outbox, records
from asklater.storage.allowances import uses_in_task
from asklater.storage.database import rows_with, upsert
from asklater.storage.precedents import EarlierAnswers
from asklater.storage.tables import refusals, task_ends

_PROMPT = timedelta(seconds=2)  # a caller waits longer than this for its receipt
_ID_TAKEN = Problem(
    field="id",
    message="already belongs to a packet with other content, which is untouched; use a new id",
    code=ErrorCode.ID_TAKEN,
)


def _is_the_same(record: Record, parsed: Parsed[Packet]) -> bool:
    if record.question.fingerprint == parsed.fingerprint:
        return True
    return parsed.message is not None and record.content_key == packet_key(parsed.data)


class Admission:
    """A batch's intake: it reads what the packets depend on, decides each in memory, then writes once."""

    def __init__(self, tx: Transaction, batch: Sequence[Parsed[Packet]]) -> None:
        self._tx, self._config, self._now, db = tx, tx.config, tx.now, tx.db
        ids = [packet_id for parsed in batch if (packet_id := parsed.readable("id"))]
        valid = [parsed.message for parsed in batch if parsed.message]
        followed = [earlier_id for parsed in batch if (earlier_id := parsed.readable("follows"))]
        self._known = records.by_id(db, ids + followed)
        self._refused = {row["id"]: dict(row) for row in rows_with(db, refusals.c.id, ids).mappings()}
        owners = {spenders(tx.sender, packet.task_id, packet.run_id) for packet in valid}
        ended = rows_with(db, task_ends.c.task_id, {task for task, _ in owners}).all()
        self._cancelled = {task.task_id for task in ended if task.status == "cancelled"}
        self._sprints = {task.task_id: task.sprint for task in ended if task.names_sprint}
        tx.accounts.load(owners)
        self._earlier = EarlierAnswers(db, valid, tx.sender, tx.now)
        self._usage = _QuotaUsage(db, tx.config.escalation_policy.quotas)
        self._seq = records.last_seq(db)
        self._waiting: list[Record] = []
        self._unpublished: list[int] = []  # those whose status no receipt carries to Redis

    def take(self, parsed: Parsed[Packet], raised_at: datetime) -> Receipt:
        packet_id = parsed.readable("id")
        if packet_id is None:
            return Receipt(invalid(parsed.errors, parsed))
        record = self._known.get(packet_id)
        if record and not (record.question.key == self._tx.sender and _is_the_same(record, parsed)):
            return Receipt(invalid([_ID_TAKEN, *parsed.errors], parsed))
        if self._refused.get(packet_id, {}).get("key", self._tx.sender) != self._tx.sender:
            return Receipt(invalid([_ID_TAKEN, *parsed.errors], parsed))
        if is_new := record is None:
            if (record := self._admit(parsed, raised_at)) is None:
                refused = self._refuse(packet_id, parsed)
                return Receipt(refused, is_status=refused["revision"] > 0)
            self._known[packet_id] = record
        assert record
        status = record.status(self._config, self._now)
        if warnings := [*parsed.warnings, *self._warnings(record)]:
            status["warnings"] = warnings
        return Receipt(status, is_status=True, is_new=is_new, is_quiet=record.passed_quietly)

    def take_if_allowed(self, parsed: Parsed[Packet]) -> Decision | None:
        """Store the call as run if a rule allows it. Otherwise store nothing."""
        assert parsed.message
        record = self._record(parsed.message, parsed, self._assess(parsed.message), self._now)
        ruling = judge(record, self._config, self._history(record), self._now)
        if not (isinstance(ruling, Decision) and ruling.reason is Reason.ALLOWED):
            return None
        record.effect = Ledger(Phase.COMMITTED, runs=1)
        resolve(self._tx, record, replace(ruling, reason=Reason.ALLOWED_IN_PASSING))
        return ruling

    def take_inquiry(self, parsed: Parsed[Packet], about: Record) -> None:
        """Admit the service's own question, which no budget, precedent or policy keeps from a person."""
        assert parsed.message
        risk = replace(
            assess(parsed.message, self._config, key=about.question.key).at_least(about.risk),
            must_escalate=True,
        )
        record = self._record(parsed.message, parsed, risk, self._now)
        record.question.about_seq, record.question.key = about.seq, about.question.key
        self._escalate(record, Wait(Reason.ENDED_UNCLEARLY))
        self._unpublished.append(record.seq)

    def finish(self) -> None:
        db = self._tx.db
        upsert(
            db, refusals, [row for packet_id, row in self._refused.items() if packet_id not in self._known]
        )
        if corrected := [packet_id for packet_id in self._refused if packet_id in self._known]:
            db.execute(refusals.delete().where(refusals.c.id.in_(corrected)))
        outbox.add(db, outbox.REDIS, self._unpublished, self._now)
        delivered = sittings.deliver(self._tx, self._waiting)
        others = [each for each in self._waiting if each.seq not in delivered]
        immediate_posts.post_early(db, self._config, others, self._now)

    def _assess(self, packet: Packet) -> Risk:
        return assess(packet, self._config, key=self._tx.sender)

    def _next_revision(self, packet_id: str) -> int:
        earlier = self._refused.get(packet_id)
        return earlier["status"]["revision"] + 1 if earlier else 1

    def _refuse(self, packet_id: str, parsed: Parsed[Packet]) -> dict[str, Any]:
        sender, earlier = self._tx.sender, self._refused.get(packet_id, {})
        if earlier.get("fingerprint") != parsed.fingerprint:
            status = invalid(parsed.errors, parsed) | {"revision": self._next_revision(packet_id)}
            # The parked branch needs these to wake, whatever else was wrong.
            status |= sound_fields(parsed.data, *RETURNED_FIELDS)
            if labels := labels_in(sound_fields(parsed.data, "labels").get("labels")):
                status["labels"] = labels
            row = {"id": packet_id, "fingerprint": parsed.fingerprint, "at": self._now, "status": status}
            self._refused[packet_id] = row | {"key": sender}
            feed.add(self._tx.db_without_saves, [(sender, status)] if sender else [], self._now)
        return dict(self._refused[packet_id]["status"])

    def _admit(self, parsed: Parsed[Packet], raised_at: datetime) -> Record | None:
        """Judge a new packet and return its record, or None if `parsed.errors` say why it is refused."""
        if (packet := parsed.message) is None:
            return None
        record = self._record(packet, parsed, self._assess(packet), raised_at)
        history = self._history(record)
        ruling = judge(record, self._config, history, self._now)
        if isinstance(ruling, Refuse):
            self._seq -= 1
            parsed.errors = [
                problem_at(("action", "params", each.param or ""), each.message, "")
                for each in ruling.conflicts
            ]
            return None
        asked = record.question
        is_awaited = packet.pipeline or packet.resume is not None or self._now - raised_at > _PROMPT
        if isinstance(ruling, Decision) and ruling.reason is Reason.ALLOWED and not is_awaited:
            ruling = replace(ruling, reason=Reason.ALLOWED_IN_PASSING)
        elif self._tx.sender:
            self._unpublished.append(record.seq)
        if not isinstance(ruling, Wait):
            assert isinstance(ruling, Decision)
            resolve(self._tx, record, ruling)
            return record
        self._usage.add_pending(record)
        asked.urgent = asked.urgent and self._usage.take_urgent(record)
        self._escalate(record, ruling)
        record.review.budget_remaining = self._tx.accounts.remaining(*asked.spenders)
        if history.follows:
            refer_back(self._tx, record, self._known[history.follows])
            self._tx.save(record)
        return record

    def _history(self, record: Record) -> History:
        packet, owner, earlier = record.packet, record.question.spenders, self._followed_by(record)
        return History(
            pause=pause_on(record, self._tx.pauses, self._config),
            allowances=self._tx.allowances.of(record),
            uses=partial(uses_in_task, self._tx.db_without_saves, record),
            is_cancelled=owner[0] in self._cancelled,
            budget_left=self._tx.accounts.remaining(*owner),
            is_over_quota=self._usage.is_full(record),
            rejection=self._earlier.rejection(packet),
            is_being_rejected=self._earlier.is_being_rejected(packet),
            standing_answer=self._earlier.standing_answer(packet, record.risk.route),
            follows=earlier.id if earlier and not _why_it_cant_follow(self._tx, record, earlier) else None,
        )

    def _followed_by(self, record: Record) -> Record | None:
        named = record.packet.follows
        return self._known.get(named) if isinstance(named, str) else None

    def _escalate(self, record: Record, wait: Wait) -> None:
        asked, review = record.question, record.review
        review.escalated, review.charged = True, wait.reason is Reason.WITHIN_BUDGET
        schedule = self._config.route(record.risk.route).digest.schedule
        review.due_at = asked.raised_at if asked.urgent else schedule.next_after(asked.raised_at)
        if review.charged:
            self._tx.accounts.spend(*asked.spenders)
        self._tx.save(record, "escalated", asked.raised_by, rule=wait.words)
        self._waiting.append(record)

    def _record(self, packet: Packet, parsed: Parsed[Packet], risk: Risk, raised_at: datetime) -> Record:
        self._seq += 1
        record = Record.new(self._seq, packet, parsed.text, parsed.fingerprint, risk, raised_at, self._config)
        record.revision = self._next_revision(packet.id)
        asked = record.question
        asked.key = self._tx.sender
        asked.sprint = packet.sprint or self._sprints.get(asked.spenders[0]) or asked.sprint
        return record

    def _warnings(self, record: Record) -> list[str]:
        if record.decision and record.decision.reason is Reason.TASK_CANCELLED:
            return ["the task was cancelled, so the packet is withdrawn; ask under a new task_id"]
        warnings = _quota_warnings(record, self._config.escalation_policy.quotas)
        if record.decision and record.decision.reason is Reason.PAUSED:
            warnings.append("paused: no rule may go ahead for now, so the packet took its safe option")
        if meant := category_meant(record.packet.category, self._config):
            warnings.append(
                f'category is close to "{meant}", so it counts as that; use that name, or a clearer one'
            )
        if record.packet.follows is not None:
            if not (why := _why_it_cant_follow(self._tx, record, self._followed_by(record))):
                return warnings
            warnings.append(f"follows {why}, so this is an ordinary question")
        return warnings + self._unseen(record)

    def _unseen(self, record: Record) -> list[str]:
        if not record.pending or record.question.urgent or record.review.shown_at:
            return []
        digest_at = self._config.route(record.risk.route).digest.schedule.next_after(self._now)
        if record.review.expires_at > digest_at:
            return []
        fate = (
            "it is posted now as a last call" if record.risk.must_escalate else "nobody is likely to see it"
        )
        return [
            f"expires at {iso(record.review.expires_at)}, before the next digest at {iso(digest_at)}, "
            f'so {fate}; use a longer timeout or timeout_starts: "shown"'
        ]


_HOUR = timedelta(hours=1)


class _QuotaUsage:
    def __init__(self, db: sa.Connection, quotas: Quotas) -> None:
        self._db, self._quotas = db, quotas
        self._pending: dict[str, int] = {}
        self._urgent: dict[str, list[datetime]] = {}

    def is_full(self, record: Record) -> bool:
        if (most := self._quotas.pending_per_agent) == "unlimited":
            return False
        if (agent := record.question.agent) not in self._pending:
            self._pending[agent] = agents.count_pending(self._db, agent)
        return self._pending[agent] >= most

    def add_pending(self, record: Record) -> None:
        """Count a packet against its agent's quota. Ask `is_full` first."""
        if self._pending:
            self._pending[record.question.agent] += 1

    def take_urgent(self, record: Record) -> bool:
        asked, most = record.question, self._quotas.urgent_per_agent_per_hour
        if most == "unlimited":
            return True
        if asked.agent not in self._urgent:
            self._urgent[asked.agent] = agents.latest_urgent(self._db, asked.agent, most)
        times = self._urgent[asked.agent]
        if has_room := sum(at > asked.raised_at - _HOUR for at in times) < most:
            times.append(asked.raised_at)
        return has_room


def _quota_warnings(record: Record, quotas: Quotas) -> list[str]:
    if record.decision and record.decision.reason is Reason.OVER_QUOTA:
        return [
            f"over quota: this agent had reached pending_per_agent ({quotas.pending_per_agent}), so this "
            "packet took its safe option; wait for answers or withdraw some, then ask under a new id"
        ]
    if record.packet.urgent and not record.question.urgent:
        return [
            f"over quota: this agent had reached urgent_per_agent_per_hour "
            f"({quotas.urgent_per_agent_per_hour}), so this packet waits for the digest"
        ]
    return []


def _why_it_cant_follow(tx: Transaction, record: Record, earlier: Record | None) -> str | None:
    """Why a packet can't follow an earlier one, in the same words for an unknown id and another task's."""
    if earlier is None or earlier.question.spenders[0] != record.question.spenders[0]:
        return "is no packet of this task"
    asked = earlier.decision
    if not (asked and asked.source == Source.HUMAN and asked.reason_class == NEEDS_INFORMATION):
        return "is no packet on which a reviewer asked a question"
    if earlier.review.followed_by not in (None, record.id):
        return "is already followed by another packet"
    is_its_backup = earlier.risk.route == record.risk.route and may_decide(tx, earlier, Person(asked.by[0]))
    if is_its_backup or still_reviews(tx, record, asked.by[0], earlier.risk.route):
        return None
    return "was asked by someone who doesn't review this packet's route"


def refer_back(tx: Transaction, record: Record, earlier: Record) -> None:
    assert earlier.decision
    review, reviewer = record.review, earlier.decision.by[0]
    review.assignee, review.referral, review.due_at = (
        reviewer,
        Referral(None, earlier.decision.note or ""),
        tx.now,
    )
    # A backup who asked may decide the answer too.
    review.backup_at = earlier.review.backup_at if earlier.risk.route == record.risk.route else None
    review.is_follow_up, earlier.review.followed_by = True, record.id
    tx.save(earlier, "followed", record.question.raised_by, detail={"by": record.id})
    homes.outdate(tx.db, reviewer)
    route = tx.config.route(record.risk.route)
    messages.create(
        tx.db, Kind.FOLLOW_UP, route, tx.now, [record.seq], content={"to": reviewer}, channel=reviewer
    )
