"""A trial's verdicts on labelled cases, which belong to no series yet."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.create_table(
        "trial_verdicts",
        sa.Column("trace_key", sa.BigInteger(), primary_key=True),
        sa.Column("instrument", sa.Text(), primary_key=True),
        sa.Column("case_hash", sa.Text(), nullable=False),
        sa.Column("input_key", sa.Text()),
        sa.Column("results", sa.Text(), nullable=False),
    )
    op.create_index("trial_verdicts_input", "trial_verdicts", ["input_key"])
