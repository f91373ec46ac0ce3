"""Erasing an event's detail without breaking the chain, and a key's overlap after a rotation."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_KEPT = (
    "seq",
    "at",
    "event",
    "actor",
    "packet_seq",
    "task_id",
    "rule",
    "route",
    "topic",
    "follow_up",
    "hash",
)


def upgrade() -> None:
    op.add_column("keys", sa.Column("previous_digest", sa.Text()))
    op.add_column("keys", sa.Column("previous_until", sa.DateTime(timezone=True)))
    op.create_table("erasures", sa.Column("packet_id", sa.Text(), primary_key=True))
    op.add_column("audit", sa.Column("erased", sa.Text()))
    # The one change that the log allows: a detail gives way to its hash.
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    same = " AND ".join(
        f"NEW.{name} {'IS' if is_sqlite else 'IS NOT DISTINCT FROM'} OLD.{name}" for name in _KEPT
    )
    is_other = f"NOT (NEW.detail IS NULL AND NEW.erased IS NOT NULL AND OLD.erased IS NULL AND {same})"
    if is_sqlite:
        op.execute("DROP TRIGGER IF EXISTS audit_refuses_update")
        op.execute(
            f"CREATE TRIGGER audit_refuses_update BEFORE UPDATE ON audit WHEN {is_other} "
            "BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"
        )
        return
    refusal = "EXECUTE FUNCTION audit_refuses_change()"
    op.execute("DROP TRIGGER audit_refuses_change ON audit")
    op.execute(f"CREATE TRIGGER audit_refuses_change BEFORE DELETE OR TRUNCATE ON audit {refusal}")
    op.execute(
        f"CREATE TRIGGER audit_refuses_update BEFORE UPDATE ON audit FOR EACH ROW WHEN ({is_other}) {refusal}"
    )
