"""The schema. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa


class Moment(sa.TypeDecorator[datetime]):
    """A time column that is always UTC. SQLite would otherwise drop an offset without converting."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


# SQLite numbers rows by itself only in a column that is spelled INTEGER.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Json = sa.JSON(none_as_null=True)

metadata = sa.MetaData()

# PostgreSQL refuses to index a value of over 2,704 bytes, and a category can be of any length.
SHORT_CATEGORY = "length(category) <= 600"
HAS_RUN = "effect_state = 'committed'"


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _partial_index(name: str, *columns: str, where: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


# `domain/record.py` says what the columns mean, and `rows.py` which part each belongs to.
packets = sa.Table(
    "packets",
    metadata,
    sa.Column("seq", Serial, primary_key=True, autoincrement=False),
    _required("id", sa.Text),
    _required("fingerprint", sa.Text),
    _required("task_id", sa.Text),
    sa.Column("run_id", sa.Text),
    _required("raised_by", sa.Text),
    sa.Column("category", sa.Text),
    sa.Column("tool", sa.Text),
    _required("sprint", sa.Text),
    _required("urgent", sa.Boolean),
    _required("confidence", sa.Text),
    _required("recommended_key", sa.Text),
    _required("route", sa.Text),
    _required("rank", sa.Integer),
    _required("irreversible", sa.Boolean),
    _required("must_escalate", sa.Boolean),
    _required("approvals", sa.Integer),
    _required("raised_at", Moment),
    _required("expires_at", Moment),
    _required("starts_when_shown", sa.Boolean),
    _required("revision", sa.Integer),
    _required("escalated", sa.Boolean),
    _required("charged", sa.Boolean),
    sa.Column("budget_remaining", sa.Integer),
    sa.Column("due_at", Moment),
    sa.Column("shown_at", Moment),
    sa.Column("votes", Json),
    sa.Column("outcome", sa.Text),  # null while pending
    sa.Column("option_key", sa.Text),
    sa.Column("source", sa.Text),
    sa.Column("rule", sa.Text),
    sa.Column("decided_by", Json),
    sa.Column("decided_at", Moment),
    _required("approved", sa.Boolean),
    sa.Column("details", Json),
    sa.Column("about_seq", Serial),
    sa.Column("effect_state", sa.Text),
    sa.Column("lease_until", Moment),
    sa.Column("effect", Json),  # the rest of the action's ledger
    sa.Column("resumed", sa.Text),
    sa.Column("assignee", sa.Text),
    sa.Column("backup_at", Moment),
    sa.Column("bulk", sa.Boolean),
    sa.Column("other_tab", sa.Boolean),
    sa.Column("overridden", sa.Boolean),
    sa.Column("seconds_to_decide", sa.Integer),
    sa.Column("question_key", sa.Text),
    sa.Column("grade", sa.Text),
    sa.Column("held_until", Moment),
    sa.Column("key", sa.Text),
    sa.Column("agent", sa.Text),
    sa.Column("config_version", sa.Integer),
    sa.Column("resumed_revision", sa.Integer),
    sa.Column("unfinished", sa.Text),
    sa.Column("pipeline", sa.Text),  # only while it is unfinished
    sa.Column("reason", sa.Text),
    sa.Column("identity", sa.Text),
    # Worked out by the database, which refuses a row that fits no phase, and a move not in `transitions`.
    sa.Column("phase", sa.Text, server_default=sa.FetchedValue()),
    _required("body", sa.Text),  # as the agent sent it; last, so that SQLite reads the rest without it
    sa.Index("packets_by_id", "id", unique=True),
    _partial_index("pending_in_order", "route", "rank", "expires_at", "seq", where="outcome IS NULL"),
    _partial_index("pending_by_deadline", "expires_at", where="outcome IS NULL"),
    _partial_index(
        "pending_by_agent", "agent", "route", "rank", "expires_at", "seq", where="outcome IS NULL"
    ),
    _partial_index("urgent_by_agent", "agent", "raised_at", where="rank = 0"),
    _partial_index("unfinished_by_time", "unfinished", "decided_at", where="unfinished IS NOT NULL"),
    sa.Index("packets_by_task", "task_id", "outcome"),
    sa.Index("packets_by_sprint", "sprint", "seq"),
    _partial_index("answers_by_time", "decided_at", where="overridden IS NOT NULL"),
    _partial_index(
        "answers_by_category", "category", "decided_at", where=f"overridden IS NOT NULL AND {SHORT_CATEGORY}"
    ),
    _partial_index("answers_by_tool", "tool", "decided_at", where="overridden IS NOT NULL"),
    _partial_index("answers_by_key", "key", "decided_at", where="overridden IS NOT NULL AND key IS NOT NULL"),
    _partial_index("pending_by_assignee", "assignee", where="outcome IS NULL AND assignee IS NOT NULL"),
    _partial_index("held_by_end", "held_until", "seq", where="held_until IS NOT NULL"),
    _partial_index("leases_by_end", "lease_until", where="lease_until IS NOT NULL"),
    _partial_index("resolved_by_time", "decided_at", where="decided_at IS NOT NULL"),
    _partial_index("packets_by_identity", "identity", "seq", where="identity IS NOT NULL"),
    _partial_index("runs_by_identity", "identity", where=f"identity IS NOT NULL AND {HAS_RUN}"),
)

# A copy of `TRANSITIONS` in `domain/phases.py`.
transitions = sa.Table(
    "transitions",
    metadata,
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("target", sa.Text, primary_key=True),
)

# An index of packets' labels.
labels = sa.Table(
    "labels",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, primary_key=True),
    sa.Column("packet_seq", Serial, primary_key=True),
)

# The newest invalid status of an id that no valid packet has used.
refusals = sa.Table(
    "refusals",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _required("fingerprint", sa.Text),
    _required("at", Moment),
    _required("status", Json),
    sa.Column("key", sa.Text),
)

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    _required("name", sa.Text),
    _required("digest", sa.Text),  # of the token
    _required("made_at", Moment),
    sa.Column("revoked_at", Moment),
    sa.Column("webhook_url", sa.Text),
    sa.Column("webhook_secret", sa.Text),
    sa.Column("webhook_error", sa.Text),  # the last one, until a delivery succeeds
    sa.Column("owner", sa.Text),
    sa.Column("previous_digest", sa.Text),  # after a rotation, the old token works until the time below
    sa.Column("previous_until", Moment),
    sa.Index("keys_by_name", "name", unique=True),
)

# For keys, what the stream of decisions is in Redis. A row says only that a packet has a new final status.
feed = sa.Table(
    "feed",
    metadata,
    sa.Column("seq", Serial, primary_key=True, autoincrement=False),
    _required("key", sa.Text),
    _required("packet_id", sa.Text),
    _required("revision", sa.Integer),
    _required("pipeline", sa.Text),  # empty for none
    _required("branch", sa.Text),  # a hash
    sa.Column("due_at", Moment),  # when a worker may next take it; null once it is handled
    sa.Column("holder", sa.Text),
    _required("failures", sa.Integer),
    _required("crashes", sa.Integer),
    _required("waits", sa.Boolean),  # for siblings, and so holds up no later decision of its branch
    sa.Column("notify_at", Moment),  # when its webhook is next tried
    _required("attempts", sa.Integer),
    sa.Index("feed_by_key", "key", "seq"),
    sa.Index("feed_by_packet", "packet_id"),
    _partial_index("unhandled_by_time", "key", "pipeline", "due_at", where="due_at IS NOT NULL"),
    _partial_index("unhandled_by_branch", "branch", "seq", where="due_at IS NOT NULL"),
    _partial_index("webhooks_by_time", "key", "notify_at", where="notify_at IS NOT NULL"),
)

budgets = sa.Table(
    "budgets",
    metadata,
    sa.Column("account", sa.Text, primary_key=True),  # "task:ID" or "run:ID"
    _required("spent", sa.Integer),
)

task_ends = sa.Table(
    "task_ends",
    metadata,
    sa.Column("task_id", sa.Text, primary_key=True),
    _required("status", sa.Text),
    _required("sprint", sa.Text, index=True),
    _required("names_sprint", sa.Boolean),  # then its packets count in that sprint too
    sa.Column("completed_at", Moment),  # the first time
    sa.Column("cancelled_at", Moment),  # the last time
)

# Who has just answered each task, and how many more of its questions go straight to them.
sittings = sa.Table(
    "sittings",
    metadata,
    sa.Column("task", sa.Text, primary_key=True),
    _required("reviewers", Json),  # `people`, and the `route` on which they answered
    _required("until", Moment),
    _required("places", sa.Integer),
)

notes = sa.Table(
    "notes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _required("fingerprint", sa.Text),
)

rejections = sa.Table(
    "rejections",
    metadata,
    sa.Column("action_key", sa.Text, primary_key=True),
    _required("packet_seq", Serial),
)

standing_answers = sa.Table(
    "standing_answers",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    _required("route", sa.Text),
    _required("question_key", sa.Text, index=True),
    _required("option_key", sa.Text),
    _required("example_seq", Serial),  # a packet that asked it
    _required("accepted_by", sa.Text),
    _required("accepted_at", Moment),
    _required("expires_at", Moment),
    _required("state", sa.Text),  # active, suspended or revoked
    sa.Column("ended_at", Moment),
    sa.Column("terms", Json),  # only of an allowance
)

# What standing answers, allowances and rules with a cap have settled.
rule_uses = sa.Table(
    "rule_uses",
    metadata,
    sa.Column("rule", sa.Text, primary_key=True),
    sa.Column("task", sa.Text, primary_key=True),
    sa.Column("packet_seq", Serial, primary_key=True, index=True),
)

# Append-only: triggers refuse any change but the erasure of a detail.
audit = sa.Table(
    "audit",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    _required("at", Moment),
    _required("event", sa.Text),
    _required("actor", sa.Text),
    sa.Column("packet_seq", Serial, index=True),
    sa.Column("task_id", sa.Text),
    sa.Column("rule", sa.Text),
    sa.Column("detail", Json),
    sa.Column("route", sa.Text),
    sa.Column("topic", sa.Text),  # set where the route's next digest reports the event
    _required("follow_up", sa.Boolean),
    sa.Column("hash", sa.Text),  # see `domain/chain.py`
    sa.Column("erased", sa.Text),  # the hash of a detail that is gone
    _partial_index("audit_to_report", "route", "seq", where="topic IS NOT NULL"),
)

# What is still to be sent, to any destination. A row says only that its subject is out of date there.
outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    _required("destination", sa.Text),
    _required("subject", Serial),  # a message's number for Slack, a key's for a webhook, or a packet's
    _required("due_at", Moment),
    _required("version", sa.Integer),  # raised when the subject changes again
    sa.Column("holder", sa.Text),  # whoever is sending it
    sa.Column("held_until", Moment),  # the end of that lease, or of the pause after a failure
    _required("failures", sa.Integer),
    sa.Column("error", sa.Text),
    sa.Index("outbox_by_subject", "destination", "subject", unique=True),
    sa.Index("outbox_in_order", "destination", "seq"),
    # Another process may still hold the number of a row that was sent and deleted.
    sqlite_autoincrement=True,
)

# The erased packets whose text Redis may still have.
erasures = sa.Table("erasures", metadata, sa.Column("packet_id", sa.Text, primary_key=True))

digests = sa.Table(
    "digests",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    _required("route", sa.Text),
    _required("slot", sa.Text),  # a local date and time, "start", or the token of a request
    _required("opened_at", Moment),
    _required("reported_up_to", Serial),  # in `audit`
    sa.Index("one_digest_a_slot", "route", "slot", unique=True),
    sa.Index("digests_by_route", "route", "seq"),
)

# What has been posted in Slack, or is to be.
messages = sa.Table(
    "messages",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    _required("token", sa.Text),  # sent as metadata, to find a post whose reply was lost
    _required("kind", sa.Text),
    _required("route", sa.Text),
    _required("channel", sa.Text),  # as configured: an id or a #name
    sa.Column("digest_seq", Serial, index=True),  # the digest that it belongs to, or follows
    sa.Column("parent_seq", Serial, index=True),
    _required("content", Json),
    _required("priority", sa.Integer),
    sa.Column("room", sa.Integer),  # characters, once Slack has refused the usual number
    _required("created_at", Moment),
    sa.Column("attempted_at", Moment),  # set while a post may or may not have arrived
    sa.Column("error", sa.Text),  # why it is gone
    sa.Column("channel_id", sa.Text),
    sa.Column("ts", sa.Text),
    _required("gone", sa.Boolean),  # dropped before posting, or no longer editable
    sa.Index("messages_by_time", "route", "created_at"),
    sqlite_autoincrement=True,
)

cards = sa.Table(
    "cards",
    metadata,
    sa.Column("message_seq", Serial, primary_key=True),
    sa.Column("packet_seq", Serial, primary_key=True, index=True),
    _required("position", sa.Integer),
    sa.Column("plain", sa.Boolean),  # Slack refused its usual blocks
)

# The packets that PagerDuty is told of. A row lasts until its incident is resolved.
alerts = sa.Table(
    "alerts",
    metadata,
    sa.Column("packet_seq", Serial, primary_key=True, autoincrement=False),
    _required("routing_key_env", sa.Text),
    _required("severity", sa.Text),
    _required("state", sa.Text),  # of the incident: new, attempted or triggered
    sa.Column("route", sa.Text),
    sa.Column("joins", Serial, index=True),  # the packet that opened the incident; null in its own row
)

# Every config that has been in force.
configs = sa.Table(
    "configs",
    metadata,
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    _required("document", Json),
)

# When each pipeline last had a worker. Empty stands for no key, and for no pipeline.
workers = sa.Table(
    "workers",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("pipeline", sa.Text, primary_key=True),
    _required("seen_at", Moment),
)

# Who has App Home open, as far as can be known, and what it shows.
homes = sa.Table(
    "homes",
    metadata,
    sa.Column("reviewer", sa.Text, primary_key=True),
    _required("used_at", Moment),
    _required("start", sa.Integer),
    _required("cards", Json),  # packet number -> how it stood
)

# Signed HTTP requests that were taken, for as long as their timestamps would still pass.
seen_requests = sa.Table(
    "seen_requests",
    metadata,
    sa.Column("signature", sa.Text, primary_key=True),
    _required("at", Moment, index=True),
)

# Slack's rate limits, shared by all processes.
gates = sa.Table(
    "gates",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    _required("opens_at", Moment),
)

# Small facts by name: pauses, a request for a digest, a user group's members.
facts = sa.Table(
    "facts",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    _required("value", Json),
)

# Each unbroken stretch in which one replica could record clicks.
uptimes = sa.Table(
    "uptimes",
    metadata,
    sa.Column("token", sa.Text, primary_key=True),
    _required("since", Moment),
    _required("until", Moment),
)

# Packets that mustn't proceed on a timeout, because an answer may have been lost.
doubts = sa.Table(
    "doubts",
    metadata,
    sa.Column("packet_id", sa.Text, primary_key=True),
    _required("reason", sa.Text),
)
