"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

MOMENT = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("packet_seq", SERIAL, autoincrement=False, nullable=False),
        sa.Column("routing_key_env", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("held_until", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("packet_seq"),
    )
    op.create_table(
        "audit",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("packet_seq", SERIAL),
        sa.Column("task_id", sa.Text()),
        sa.Column("rule", sa.Text()),
        sa.Column("detail", sa.JSON()),
        sa.Column("route", sa.Text()),
        sa.Column("topic", sa.Text()),
        sa.Column("follow_up", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index(
        "audit_to_report",
        "audit",
        ["route", "seq"],
        sqlite_where=sa.text("topic IS NOT NULL"),
        postgresql_where=sa.text("topic IS NOT NULL"),
    )
    op.create_index("ix_audit_packet_seq", "audit", ["packet_seq"])
    op.create_table(
        "budgets",
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("spent", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("account"),
    )
    op.create_table(
        "cards",
        sa.Column("message_seq", SERIAL, nullable=False),
        sa.Column("packet_seq", SERIAL, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("message_seq", "packet_seq"),
    )
    op.create_index("ix_cards_packet_seq", "cards", ["packet_seq"])
    op.create_table(
        "digests",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("route", sa.Text(), nullable=False),
        sa.Column("slot", sa.Text(), nullable=False),
        sa.Column("opened_at", MOMENT, nullable=False),
        sa.Column("reported_up_to", SERIAL, nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("digests_by_route", "digests", ["route", "seq"])
    op.create_index("one_digest_a_slot", "digests", ["route", "slot"], unique=True)
    op.create_table(
        "facts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "gates",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("opens_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "homes",
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("used_at", MOMENT, nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("cards", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("reviewer"),
    )
    op.create_table(
        "messages",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("route", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("digest_seq", SERIAL),
        sa.Column("parent_seq", SERIAL),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("room", sa.Integer()),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("due_at", MOMENT),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("holder", sa.Text()),
        sa.Column("held_until", MOMENT),
        sa.Column("attempted_at", MOMENT),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("channel_id", sa.Text()),
        sa.Column("ts", sa.Text()),
        sa.Column("gone", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_messages_digest_seq", "messages", ["digest_seq"])
    op.create_index("ix_messages_parent_seq", "messages", ["parent_seq"])
    op.create_index(
        "messages_to_send",
        "messages",
        ["priority", "seq"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "notes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "notices",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("packet_seq", SERIAL, nullable=False),
        sa.PrimaryKeyConstraint("seq"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "packets",
        sa.Column("seq", SERIAL, autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text()),
        sa.Column("raised_by", sa.Text(), nullable=False),
        sa.Column("category", sa.Text()),
        sa.Column("tool", sa.Text()),
        sa.Column("sprint", sa.Text(), nullable=False),
        sa.Column("urgent", sa.Boolean(), nullable=False),
        sa.Column("confidence", sa.Text(), nullable=False),
        sa.Column("recommended_key", sa.Text(), nullable=False),
        sa.Column("route", sa.Text(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("irreversible", sa.Boolean(), nullable=False),
        sa.Column("must_escalate", sa.Boolean(), nullable=False),
        sa.Column("approvals", sa.Integer(), nullable=False),
        sa.Column("raised_at", MOMENT, nullable=False),
        sa.Column("expires_at", MOMENT, nullable=False),
        sa.Column("starts_when_shown", sa.Boolean(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("escalated", sa.Boolean(), nullable=False),
        sa.Column("charged", sa.Boolean(), nullable=False),
        sa.Column("budget_remaining", sa.Integer()),
        sa.Column("due_at", MOMENT),
        sa.Column("shown_at", MOMENT),
        sa.Column("votes", sa.JSON()),
        sa.Column("outcome", sa.Text()),
        sa.Column("option_key", sa.Text()),
        sa.Column("source", sa.Text()),
        sa.Column("rule", sa.Text()),
        sa.Column("decided_by", sa.JSON()),
        sa.Column("decided_at", MOMENT),
        sa.Column("approved", sa.Boolean(), nullable=False),
        sa.Column("details", sa.JSON()),
        sa.Column("about_seq", SERIAL),
        sa.Column("effect_state", sa.Text()),
        sa.Column("lease_until", MOMENT),
        sa.Column("effect", sa.JSON()),
        sa.Column("resumed", sa.Text()),
        sa.Column("assignee", sa.Text()),
        sa.Column("backup_at", MOMENT),
        sa.Column("bulk", sa.Boolean()),
        sa.Column("other_tab", sa.Boolean()),
        sa.Column("overridden", sa.Boolean()),
        sa.Column("seconds_to_decide", sa.Integer()),
        sa.Column("question_key", sa.Text()),
        sa.Column("grade", sa.Text()),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index(
        "answers_by_category",
        "packets",
        ["category", "decided_at"],
        sqlite_where=sa.text("overridden IS NOT NULL"),
        postgresql_where=sa.text("overridden IS NOT NULL"),
    )
    op.create_index(
        "answers_by_time",
        "packets",
        ["decided_at"],
        sqlite_where=sa.text("overridden IS NOT NULL"),
        postgresql_where=sa.text("overridden IS NOT NULL"),
    )
    op.create_index(
        "answers_by_tool",
        "packets",
        ["tool", "decided_at"],
        sqlite_where=sa.text("overridden IS NOT NULL"),
        postgresql_where=sa.text("overridden IS NOT NULL"),
    )
    op.create_index(
        "leases_by_end",
        "packets",
        ["lease_until"],
        sqlite_where=sa.text("lease_until IS NOT NULL"),
        postgresql_where=sa.text("lease_until IS NOT NULL"),
    )
    op.create_index("packets_by_id", "packets", ["id"], unique=True)
    op.create_index("packets_by_sprint", "packets", ["sprint", "seq"])
    op.create_index("packets_by_task", "packets", ["task_id", "outcome"])
    op.create_index(
        "pending_by_assignee",
        "packets",
        ["assignee"],
        sqlite_where=sa.text("outcome IS NULL AND assignee IS NOT NULL"),
        postgresql_where=sa.text("outcome IS NULL AND assignee IS NOT NULL"),
    )
    op.create_index(
        "pending_by_deadline",
        "packets",
        ["expires_at"],
        sqlite_where=sa.text("outcome IS NULL"),
        postgresql_where=sa.text("outcome IS NULL"),
    )
    op.create_index(
        "pending_in_order",
        "packets",
        ["route", "rank", "expires_at", "seq"],
        sqlite_where=sa.text("outcome IS NULL"),
        postgresql_where=sa.text("outcome IS NULL"),
    )
    op.create_index(
        "resolved_by_time",
        "packets",
        ["decided_at"],
        sqlite_where=sa.text("decided_at IS NOT NULL"),
        postgresql_where=sa.text("decided_at IS NOT NULL"),
    )
    op.create_table(
        "refusals",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("status", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "rejections",
        sa.Column("action_key", sa.Text(), nullable=False),
        sa.Column("packet_seq", SERIAL, nullable=False),
        sa.PrimaryKeyConstraint("action_key"),
    )
    op.create_table(
        "seen_requests",
        sa.Column("signature", sa.Text(), nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("signature"),
    )
    op.create_index("ix_seen_requests_at", "seen_requests", ["at"])
    op.create_table(
        "standing_answers",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("route", sa.Text(), nullable=False),
        sa.Column("question_key", sa.Text(), nullable=False),
        sa.Column("option_key", sa.Text(), nullable=False),
        sa.Column("example_seq", SERIAL, nullable=False),
        sa.Column("accepted_by", sa.Text(), nullable=False),
        sa.Column("accepted_at", MOMENT, nullable=False),
        sa.Column("expires_at", MOMENT, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("ended_at", MOMENT),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("ix_standing_answers_question_key", "standing_answers", ["question_key"])
    op.create_table(
        "task_ends",
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("sprint", sa.Text(), nullable=False),
        sa.Column("names_sprint", sa.Boolean(), nullable=False),
        sa.Column("completed_at", MOMENT),
        sa.Column("cancelled_at", MOMENT),
        sa.PrimaryKeyConstraint("task_id"),
    )
    op.create_index("ix_task_ends_sprint", "task_ends", ["sprint"])
    _make_audit_append_only()
    _create_views()


def _make_audit_append_only() -> None:
    if op.get_bind().dialect.name == "sqlite":
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER audit_refuses_{change} BEFORE {change} ON audit "
                "BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"
            )
    else:
        op.execute(
            "CREATE FUNCTION audit_refuses_change() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$"
        )
        op.execute(
            "CREATE TRIGGER audit_refuses_change BEFORE UPDATE OR DELETE OR TRUNCATE ON audit "
            "EXECUTE FUNCTION audit_refuses_change()"
        )


def _create_views() -> None:
    """For BI tools. Unlike the tables, these are public."""
    op.execute(
        """
        CREATE VIEW decision_packets AS
        SELECT id, task_id, run_id, sprint, raised_by, category, tool, route, urgent, must_escalate,
               irreversible, confidence, raised_at, shown_at, decided_at, seconds_to_decide, outcome,
               recommended_key AS recommended_option,
               CASE WHEN overridden IS NULL THEN NULL
                    WHEN option_key IS NULL THEN '(' || outcome || ')'
                    WHEN overridden AND option_key = recommended_key THEN option_key || ' (edited)'
                    ELSE option_key END AS human_choice,
               bulk IS TRUE AS bulk, other_tab IS TRUE AS other_tab, grade, effect_state
        FROM packets
        WHERE escalated AND outcome <> 'withdrawn' AND about_seq IS NULL
        """
    )
    op.execute(
        """
        CREATE VIEW tasks AS
        SELECT task_id, sprint, completed_at,
               CASE WHEN completed_at IS NULL THEN status ELSE 'completed' END AS status
        FROM task_ends
        """
    )
