"""Calibrations, the cases that are judged again, and offline runs."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "calibrations",
        sa.Column("instrument", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("trust", sa.Text(), nullable=False),
        sa.Column("report", sa.Text(), nullable=False),
    )
    op.create_table(
        "anchors",
        sa.Column("instrument", sa.Text(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("user_id", sa.Text()),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("footing", sa.Text(), nullable=False),
        sa.Column("green", sa.Boolean()),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_index("runs_time", "runs", ["started_at"])
    op.create_table(
        "run_items",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("user_id", sa.Text()),
        sa.Column("body", sa.Text(), nullable=False),
    )
