"""One outbox for Redis, Slack and PagerDuty, which takes over what each had yet to send."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

MOMENT = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

_UNSENT = (
    "SELECT 'redis', packet_seq, min(raised_at), 1, NULL, NULL, 0, NULL FROM notices "
    "JOIN packets ON packets.seq = packet_seq GROUP BY packet_seq ORDER BY min(notices.seq)",
    "SELECT 'slack', seq, due_at, version, holder, held_until, failures, error FROM messages "
    "WHERE due_at IS NOT NULL ORDER BY seq",
    "SELECT 'pagerduty', packet_seq, held_until, 1, NULL, NULL, 0, NULL FROM alerts "
    "JOIN packets ON packets.seq = packet_seq WHERE state <> 'triggered' OR outcome IS NOT NULL",
)


def upgrade() -> None:
    op.create_table(
        "outbox",
        sa.Column("seq", SERIAL, primary_key=True),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("subject", SERIAL, nullable=False),
        sa.Column("due_at", MOMENT, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("holder", sa.Text()),
        sa.Column("held_until", MOMENT),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text()),
        sqlite_autoincrement=True,
    )
    op.create_index("outbox_by_subject", "outbox", ["destination", "subject"], unique=True)
    op.create_index("outbox_in_order", "outbox", ["destination", "seq"])
    columns = "destination, subject, due_at, version, holder, held_until, failures, error"
    for query in _UNSENT:
        op.execute(f"INSERT INTO outbox ({columns}) {query}")
    op.drop_table("notices")
    op.drop_column("alerts", "held_until")
    op.drop_index("messages_to_send", "messages")
    for column in ("due_at", "version", "holder", "held_until", "failures"):
        op.drop_column("messages", column)
