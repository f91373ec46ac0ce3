"""Keys' owners, and reviewers' sittings. In the public view, a call that nobody recommended has no option."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("keys", sa.Column("owner", sa.Text()))
    op.create_table(
        "sittings",
        sa.Column("task", sa.Text(), primary_key=True),
        sa.Column("reviewers", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("places", sa.Integer(), nullable=False),
    )
    op.execute("DROP VIEW decision_packets")
    op.execute(
        """
        CREATE VIEW decision_packets AS
        SELECT id, task_id, run_id, sprint, raised_by, category, tool, route, urgent, must_escalate,
               irreversible,
               CASE WHEN confidence NOT IN ('none', 'unstated') THEN confidence END AS confidence,
               raised_at, shown_at, decided_at, seconds_to_decide, outcome,
               CASE WHEN confidence <> 'none' THEN recommended_key END AS recommended_option,
               CASE WHEN overridden IS NULL THEN NULL
                    WHEN option_key IS NULL THEN '(' || outcome || ')'
                    WHEN overridden AND option_key = recommended_key THEN option_key || ' (edited)'
                    ELSE option_key END AS human_choice,
               bulk IS TRUE AS bulk, other_tab IS TRUE AS other_tab, grade, effect_state
        FROM packets
        WHERE escalated AND outcome <> 'withdrawn' AND about_seq IS NULL
        """
    )
