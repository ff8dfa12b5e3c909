"""The way of a trace: listed, sampled, evaluated, summed up and published."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
    true,
)

from shadowscore.ledger.schema.base import Instant, Key, UserText, metadata

state = Table(
    "state",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("until", Instant, nullable=False),
)

policies = Table(
    "policies",
    metadata,
    Column("id", Text, primary_key=True),
    Column("sampling", JSON, nullable=False),
)

# Unsampled traces are not stored: each slice of time keeps only their count.
slices = Table(
    "slices",
    metadata,
    Column("source", Text, primary_key=True),
    Column("start", Instant, primary_key=True),
    Column("end", Instant, nullable=False),
    Column("seen", BigInteger, nullable=False),
    Column("filtered", BigInteger, nullable=False),
    Column("policy", Text, nullable=False),
    Column("listed_at", Instant, nullable=False),
    Column("final", Boolean, nullable=False),
)

# One row for each trace, session or span. `scorer/units.py` gives the last two their ids.
traces = Table(
    "traces",
    metadata,
    Column("key", Key, primary_key=True),
    Column("source", Text, nullable=False),
    Column("trace_id", UserText, nullable=False),
    Column("timestamp", Instant, nullable=False),
    Column("probability", Double, nullable=False),
    Column("live", Boolean, nullable=False),
    Column("found_at", Instant, nullable=False),
    Column("state", Text, nullable=False),
    Column("note", UserText),
    # Work remains for as long as due_at is set.
    Column("due_at", Instant),
    Column("hold", Text),
    Column("lease", Text),
    Column("suspect", Boolean, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("steps", Integer, nullable=False),
    # Known once the trace has been read.
    Column("name", UserText),
    Column("user_id", UserText),
    Column("root_span_id", Text),
    Column("link", UserText),
    Column("segments", Text),
    Column("judge_chance", Double),
    Column("passed", Boolean),
    Column("flags", JSON),
    Column("priority", Integer, nullable=False),
    Column("eval_id", Text),
    Column("eval_link", Text),
    Column("finished_at", Instant),
    Column("redo", Text),
    Column("rounds", Integer, nullable=False, server_default="0"),
    Column("published", JSON(none_as_null=True)),
    Column("unit", Text, nullable=False, server_default="trace"),
    Column("session_id", UserText),
    Column("published_at", Instant),
    Column("active_at", Instant),
    Column("open_since", Instant),
    Column("asks_judge", Boolean, nullable=False, server_default=true()),
    # With `probability` these make up `scorer.chances.Chances`. They are null at their defaults.
    Column("reach", Double),
    Column("steered", Double),
    Column("share", Double),
    Column("decision_chance", Double),
    # In place of rows in `cases` and `results`; see `ledger/scores/counts.py`.
    Column("counts", Text),
    UniqueConstraint("trace_id", "source", name="traces_id"),
    Index(
        "traces_first",
        "live",
        "due_at",
        sqlite_where=text("due_at IS NOT NULL AND finished_at IS NULL"),
        postgresql_where=text("due_at IS NOT NULL AND finished_at IS NULL"),
    ),
    Index(
        "traces_sampled_due",
        "due_at",
        sqlite_where=text("due_at IS NOT NULL AND probability > 0"),
        postgresql_where=text("due_at IS NOT NULL AND probability > 0"),
    ),
    Index("traces_time", "timestamp"),
    # For forecasts, which must not walk all the traffic that was only counted.
    Index(
        "traces_sampled_time",
        "timestamp",
        sqlite_where=text("probability > 0"),
        postgresql_where=text("probability > 0"),
    ),
    Index(
        "traces_judged_time",
        "timestamp",
        sqlite_where=text("asks_judge = 1"),
        postgresql_where=text("asks_judge"),
    ),
    Index("traces_state", "state", "priority"),
    Index(
        "traces_other_units",
        "state",
        "unit",
        sqlite_where=text("unit != 'trace'"),
        postgresql_where=text("unit != 'trace'"),
    ),
    Index(
        "traces_due",
        "due_at",
        sqlite_where=text("due_at IS NOT NULL"),
        postgresql_where=text("due_at IS NOT NULL"),
    ),
)

unit_traces = Table(
    "unit_traces",
    metadata,
    Column("unit_key", BigInteger, primary_key=True),
    Column("trace_id", UserText, primary_key=True),
    Column("user_id", UserText),
    Column("is_read", Boolean, nullable=False),
    Index("unit_traces_trace", "trace_id"),
)

cases = Table(
    "cases",
    metadata,
    Column("trace_key", BigInteger, primary_key=True, autoincrement=False),
    Column("stored_at", Instant, nullable=False),
    Column("reading", Text, nullable=False),
    Column("body", Text, nullable=False),
    # A session that was too long to fetch, and so has no text to show.
    Column("overlong", Boolean, nullable=False, server_default=false()),
    Index("cases_age", "stored_at"),
)

results = Table(
    "results",
    metadata,
    Column("trace_key", BigInteger, primary_key=True),
    Column("name", UserText, primary_key=True),
    Column("instrument", Text, primary_key=True),
    Column("timestamp", Instant, nullable=False),
    Column("role", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("value", Double),
    Column("label", UserText),
    Column("passed", Boolean),
    Column("flipped", Boolean),
    Column("probability", Double, nullable=False),
    Column("reason", UserText, nullable=False),
    Column("details", Text),
    Column("flags", Text),
    Column("provenance", Text),
    Index("results_series", "name", "instrument", "timestamp"),
)

judgements = Table(
    "judgements",
    metadata,
    Column("trace_key", BigInteger, primary_key=True),
    Column("instrument", Text, primary_key=True),
    Column("judge", Text, nullable=False),
    Column("input_key", Text),
    Column("calls", Text, nullable=False),
    Index("judgements_input", "input_key"),
)

rollups = Table(
    "rollups",
    metadata,
    Column("name", UserText, primary_key=True),
    Column("instrument", Text, primary_key=True),
    Column("segment_key", UserText, primary_key=True),
    Column("bucket", Instant, primary_key=True),
    Column("segment_value", UserText, primary_key=True),
    *(
        Column(name, Double, nullable=False)
        for name in ("weight", "weight_squared", "total", "total_squared")
    ),
    *(
        Column(name, Integer, nullable=False)
        for name in (
            *("count", "failed", "uncertain", "not_applicable", "missing_input", "too_large"),
            *("invalid", "error", "skipped", "probed", "flipped"),
        )
    ),
    Column("uncertain_weight", Double, nullable=False, server_default="0"),
    Index("rollups_time", "segment_key", "bucket"),
    sqlite_with_rowid=False,
)

segment_values = Table(
    "segment_values",
    metadata,
    Column("day", Instant, primary_key=True),
    Column("segment_key", UserText, primary_key=True),
    Column("segment_value", UserText, primary_key=True),
)

instruments = Table(
    "instruments",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("spec", JSON, nullable=False),
    Column("first_used_at", Instant, nullable=False),
)

series = Table(
    "series",
    metadata,
    Column("name", UserText, primary_key=True),
    Column("instrument", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("scale", JSON, nullable=False),
    Column("unit", Text, nullable=False, server_default="trace"),
)

served_models = Table(
    "served_models",
    metadata,
    Column("instrument", Text, primary_key=True),
    Column("model", UserText, primary_key=True),
    Column("first_seen_at", Instant, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("key", Key, primary_key=True),
    Column("at", Instant, nullable=False),
    Column("kind", Text, nullable=False),
    Column("name", Text),
    Column("instrument", Text),
    Column("text", UserText, nullable=False),
)

spend = Table(
    "spend",
    metadata,
    Column("day", Instant, primary_key=True),
    Column("calls", BigInteger, nullable=False),
    Column("unpriced_calls", BigInteger, nullable=False),
    Column("usd", Double, nullable=False),
    Column("reserved_usd", Double, nullable=False),
    Column("traces", BigInteger, nullable=False),
)

decision_spend = spend.to_metadata(metadata, name="decision_spend")

outbox = Table(
    "outbox",
    metadata,
    Column("key", Key, primary_key=True),
    Column("destination", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("trace_key", BigInteger),
    Column("payload", Text),
    Column("state", Text, nullable=False),
    Column("sends", Integer, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("due_at", Instant, nullable=False),
    Column("sent_at", Instant),
    Column("error", UserText),
    UniqueConstraint("destination", "id", name="outbox_id"),
    Index("outbox_due", "state", "destination", "due_at"),
    Index("outbox_trace", "trace_key"),
)
