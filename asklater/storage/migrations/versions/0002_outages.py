"""Uptimes, doubts, and cards in plain blocks."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "uptimes",
        sa.Column("token", sa.Text(), primary_key=True),
        sa.Column("since", MOMENT, nullable=False),
        sa.Column("until", MOMENT, nullable=False),
    )
    # The earlier release was last known to run at its last event. The time since counts as an outage.
    op.execute(
        "INSERT INTO uptimes (token, since, until) "
        "SELECT 'before 0002', at, at FROM audit ORDER BY seq DESC LIMIT 1"
    )
    op.create_table(
        "doubts",
        sa.Column("packet_id", sa.Text(), primary_key=True),
        sa.Column("reason", sa.Text(), nullable=False),
    )
    op.add_column("cards", sa.Column("plain", sa.Boolean()))
    indexable = sa.text("overridden IS NOT NULL AND length(category) <= 600")
    op.drop_index("answers_by_category", "packets")
    op.create_index(
        "answers_by_category",
        "packets",
        ["category", "decided_at"],
        sqlite_where=indexable,
        postgresql_where=indexable,
    )
