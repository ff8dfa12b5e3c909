"""The pipeline's tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "state",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "leases",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "policies",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("sampling", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "slices",
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("start", sa.Double(), nullable=False),
        sa.Column("end", sa.Double(), nullable=False),
        sa.Column("seen", sa.BigInteger(), nullable=False),
        sa.Column("filtered", sa.BigInteger(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("listed_at", sa.Double(), nullable=False),
        sa.Column("final", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("source", "start"),
    )
    op.create_table(
        "traces",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("trace_id", sa.Text(), nullable=False),
        sa.Column("timestamp", sa.Double(), nullable=False),
        sa.Column("probability", sa.Double(), nullable=False),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("found_at", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("note", sa.Text()),
        sa.Column("due_at", sa.Double()),
        sa.Column("hold", sa.Text()),
        sa.Column("lease", sa.Text()),
        sa.Column("suspect", sa.Boolean(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("steps", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("user_id", sa.Text()),
        sa.Column("root_span_id", sa.Text()),
        sa.Column("link", sa.Text()),
        sa.Column("segments", sa.Text()),
        sa.Column("judge_chance", sa.Double()),
        sa.Column("passed", sa.Boolean()),
        sa.Column("flags", sa.JSON()),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("eval_id", sa.Text()),
        sa.Column("eval_link", sa.Text()),
        sa.Column("finished_at", sa.Double()),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("trace_id", "source", name="traces_id"),
    )
    op.create_index(
        "traces_due",
        "traces",
        ["due_at"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index("traces_state", "traces", ["state", "priority"])
    op.create_index("traces_time", "traces", ["timestamp"])
    op.create_table(
        "cases",
        sa.Column("trace_key", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("stored_at", sa.Double(), nullable=False),
        sa.Column("reading", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("trace_key"),
    )
    op.create_index("cases_age", "cases", ["stored_at"])
    op.create_table(
        "results",
        sa.Column("trace_key", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("instrument", sa.Text(), nullable=False),
        sa.Column("timestamp", sa.Double(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("value", sa.Double()),
        sa.Column("label", sa.Text()),
        sa.Column("passed", sa.Boolean()),
        sa.Column("flipped", sa.Boolean()),
        sa.Column("probability", sa.Double(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("details", sa.Text()),
        sa.Column("flags", sa.Text()),
        sa.Column("provenance", sa.Text()),
        sa.PrimaryKeyConstraint("trace_key", "name", "instrument"),
    )
    op.create_index("results_series", "results", ["name", "instrument", "timestamp"])
    op.create_table(
        "judgements",
        sa.Column("trace_key", sa.BigInteger(), nullable=False),
        sa.Column("instrument", sa.Text(), nullable=False),
        sa.Column("judge", sa.Text(), nullable=False),
        sa.Column("input_key", sa.Text()),
        sa.Column("calls", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("trace_key", "instrument"),
    )
    op.create_index("judgements_input", "judgements", ["input_key"])
    op.create_table(
        "rollups",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("instrument", sa.Text(), nullable=False),
        sa.Column("segment_key", sa.Text(), nullable=False),
        sa.Column("bucket", sa.Double(), nullable=False),
        sa.Column("segment_value", sa.Text(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("weight_squared", sa.Double(), nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
        sa.Column("total_squared", sa.Double(), nullable=False),
        sa.Column("count", sa.Integer(), nullable=False),
        sa.Column("failed", sa.Integer(), nullable=False),
        sa.Column("uncertain", sa.Integer(), nullable=False),
        sa.Column("not_applicable", sa.Integer(), nullable=False),
        sa.Column("missing_input", sa.Integer(), nullable=False),
        sa.Column("too_large", sa.Integer(), nullable=False),
        sa.Column("invalid", sa.Integer(), nullable=False),
        sa.Column("error", sa.Integer(), nullable=False),
        sa.Column("skipped", sa.Integer(), nullable=False),
        sa.Column("probed", sa.Integer(), nullable=False),
        sa.Column("flipped", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("name", "instrument", "segment_key", "bucket", "segment_value"),
        sqlite_with_rowid=False,
    )
    op.create_index("rollups_time", "rollups", ["segment_key", "bucket"])
    op.create_table(
        "segment_values",
        sa.Column("day", sa.Double(), nullable=False),
        sa.Column("segment_key", sa.Text(), nullable=False),
        sa.Column("segment_value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("day", "segment_key", "segment_value"),
    )
    op.create_table(
        "instruments",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("first_used_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "series",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("instrument", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("scale", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", "instrument"),
    )
    op.create_table(
        "served_models",
        sa.Column("instrument", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("first_seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("instrument", "model"),
    )
    op.create_table(
        "events",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("instrument", sa.Text()),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "spend",
        sa.Column("day", sa.Double(), nullable=False),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("unpriced_calls", sa.BigInteger(), nullable=False),
        sa.Column("usd", sa.Double(), nullable=False),
        sa.Column("reserved_usd", sa.Double(), nullable=False),
        sa.Column("traces", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("day"),
    )
    op.create_table(
        "outbox",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("trace_key", sa.BigInteger()),
        sa.Column("payload", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("sends", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("sent_at", sa.Double()),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("destination", "id", name="outbox_id"),
    )
    op.create_index("outbox_due", "outbox", ["state", "destination", "due_at"])
    op.create_index("outbox_trace", "outbox", ["trace_key"])
