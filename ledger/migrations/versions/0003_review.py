"""Review items, audit draws and human labels."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "labels",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("trace_key", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("adjudication", sa.Boolean(), nullable=False),
        sa.Column("value", sa.Double(), nullable=True),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("passed", sa.Boolean(), nullable=True),
        sa.Column("comment", sa.Text(), nullable=True),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=True),
        sa.Column("blind", sa.Boolean(), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("labels_trace", "labels", ["trace_key"], unique=False)
    op.create_table(
        "human_verdicts",
        sa.Column("trace_key", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("standing", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=True),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("passed", sa.Boolean(), nullable=True),
        sa.Column("blind", sa.Boolean(), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("trace_key", "name"),
    )
    op.create_index("human_verdicts_standing", "human_verdicts", ["standing"], unique=False)
    op.create_table(
        "review_items",
        sa.Column("trace_key", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("audit", sa.Boolean(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("contradicted", sa.JSON(), nullable=True),
        sa.Column("shuffle", sa.Double(), nullable=False),
        sa.Column("arrived_at", sa.Double(), nullable=True),
        sa.Column("queued_at", sa.Double(), nullable=True),
        sa.Column("held_by", sa.Text(), nullable=True),
        sa.Column("held_until", sa.Double(), nullable=True),
        sa.Column("reviewers", sa.Integer(), nullable=False),
        sa.Column("second_look", sa.Boolean(), nullable=False),
        sa.Column("reviewed_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("trace_key"),
    )
    op.create_index("review_items_order", "review_items", ["audit", "priority"], unique=False)
    op.create_index("review_items_queued", "review_items", ["queued_at"], unique=False)
    op.create_table(
        "audit_chances",
        sa.Column("trace_key", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("timestamp", sa.Double(), nullable=False),
        sa.Column("flagged", sa.Boolean(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("chance", sa.Double(), nullable=False),
        sa.Column("drawn", sa.Boolean(), nullable=False),
        sa.Column("task", sa.Text(), nullable=True),
        sa.Column("evidence_source", sa.Text(), nullable=True),
        sa.Column("evidence_version", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("trace_key"),
    )
    op.create_index("audit_chances_time", "audit_chances", ["timestamp"], unique=False)
    op.create_table(
        "audit_changes",
        sa.Column("day", sa.Double(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("day", "kind"),
    )
    op.create_index("audit_chances_drawn", "audit_chances", ["drawn", "timestamp"])
    op.create_table(
        "audit_hours",
        sa.Column("hour", sa.Double(), primary_key=True),
        sa.Column("flagged", sa.Boolean(), primary_key=True),
        sa.Column("inside", sa.BigInteger(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("weight_squared", sa.Double(), nullable=False),
        sa.Column("outside", sa.BigInteger(), nullable=False),
    )
    op.create_index("traces_finished", "traces", ["finished_at"])
