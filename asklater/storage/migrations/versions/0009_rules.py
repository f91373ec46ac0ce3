"""Reviewers' rules beside their standing answers, and which rule allowed which packet."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("standing_answers", sa.Column("terms", sa.JSON(none_as_null=True)))
    op.create_table(
        "rule_uses",
        sa.Column("rule", sa.Text(), primary_key=True),
        sa.Column("task", sa.Text(), primary_key=True),
        sa.Column("packet_seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
    )
    op.create_index("ix_rule_uses_packet_seq", "rule_uses", ["packet_seq"])
