"""Choices that can still be taken back."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("packets", sa.Column("held_until", sa.DateTime(timezone=True)))
    held = sa.text("held_until IS NOT NULL")
    op.create_index("held_by_end", "packets", ["held_until", "seq"], sqlite_where=held, postgresql_where=held)
