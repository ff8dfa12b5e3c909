"""Human review: what waits for it, what people said, and the audit's random draws."""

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
    false,
    text,
)

from shadowscore.ledger.schema.base import Instant, Key, UserText, metadata
from shadowscore.ledger.schema.pipeline import traces

_UNQUEUED = "queued_at IS NULL AND reviewed_at IS NULL"

# Rows are only ever added. An edit is a later row by the same reviewer, and so is a retraction.
labels = Table(
    "labels",
    metadata,
    Column("key", Key, primary_key=True),
    Column("trace_key", BigInteger, nullable=False),
    Column("name", UserText, nullable=False),
    Column("reviewer", UserText, nullable=False),
    Column("adjudication", Boolean, nullable=False),
    Column("value", Double),
    Column("label", UserText),
    Column("passed", Boolean),
    Column("comment", UserText),
    Column("origin", Text, nullable=False),
    Column("external_id", UserText),
    Column("blind", Boolean, nullable=False),
    Column("simulated", Boolean, nullable=False),
    Column("at", Instant, nullable=False),
    Column("span_id", UserText),
    Column("withdrawn", Boolean, nullable=False, server_default=false()),
    Column("retracts", BigInteger),
    Column("correction", UserText),
    Index("labels_trace", "trace_key"),
)

# Derived from a trace's labels: one row for each person with a label that was not taken back.
reviews = Table(
    "reviews",
    metadata,
    Column("trace_key", BigInteger, primary_key=True),
    Column("reviewer_id", UserText, primary_key=True),
    Column("last_label", BigInteger, nullable=False),
    Index("reviews_recent", "reviewer_id", "last_label"),
)

# Who has been shown a case's verdicts or labels. A viewer is a hash of a name or of a browser.
exposures = Table(
    "exposures",
    metadata,
    Column("trace_key", BigInteger, primary_key=True),
    Column("viewer", Text, primary_key=True),
)

# Derived from a trace's labels whenever one is added.
human_verdicts = Table(
    "human_verdicts",
    metadata,
    Column("trace_key", BigInteger, primary_key=True),
    Column("name", UserText, primary_key=True),
    Column("standing", Text, nullable=False),
    Column("value", Double),
    Column("label", UserText),
    Column("passed", Boolean),
    Column("blind", Boolean, nullable=False),
    Column("simulated", Boolean, nullable=False),
    Index("human_verdicts_standing", "standing"),
)

review_items = Table(
    "review_items",
    metadata,
    Column("trace_key", BigInteger, primary_key=True, autoincrement=False),
    Column("audit", Boolean, nullable=False),
    Column("priority", Integer, nullable=False),
    # The judge_against_human flags. The trace keeps the flags on which the audit was drawn.
    Column("contradicted", JSON),
    Column("shuffle", Double, nullable=False),
    # Unset for a trace that was labelled without having been flagged or drawn.
    Column("arrived_at", Instant),
    Column("queued_at", Instant),
    Column("held_by", UserText),
    Column("held_until", Instant),
    Column("reviewers", Integer, nullable=False),
    Column("second_look", Boolean, nullable=False),
    Column("reviewed_at", Instant),
    # The reasons that feedback gives. They are no flags, and `priority` leaves them out.
    Column("disliked", JSON(none_as_null=True)),
    Index("review_items_order", "audit", "priority"),
    Index("review_items_queued", "queued_at"),
    Index("review_items_arrived", "arrived_at"),
    Index("review_items_reviewed", "reviewed_at"),
    Index(
        "review_items_unqueued",
        "audit",
        "priority",
        "arrived_at",
        sqlite_where=text(_UNQUEUED),
        postgresql_where=text(_UNQUEUED),
    ),
    Index(
        "review_items_disliked",
        "arrived_at",
        sqlite_where=text(f"{_UNQUEUED} AND disliked IS NOT NULL"),
        postgresql_where=text(f"{_UNQUEUED} AND disliked IS NOT NULL"),
    ),
)

# One row for every finished trace, drawn or not.
audit_chances = Table(
    "audit_chances",
    metadata,
    Column("trace_key", BigInteger, primary_key=True, autoincrement=False),
    Column("timestamp", Instant, nullable=False),
    Column("flagged", Boolean, nullable=False),
    # How many traces it stands for; 0 when it is outside the audit.
    Column("weight", Double, nullable=False),
    Column("chance", Double, nullable=False),
    Column("drawn", Boolean, nullable=False),
    Column("unit", Text, nullable=False, server_default="trace"),
    Index("audit_chances_time", "timestamp"),
    Index("audit_chances_drawn", "drawn", "timestamp"),
)

# The sums of audit_chances, so that a report need not read a row for every trace.
audit_hours = Table(
    "audit_hours",
    metadata,
    Column("unit", Text, primary_key=True, server_default="trace"),
    Column("hour", Instant, primary_key=True),
    Column("flagged", Boolean, primary_key=True),
    Column("inside", BigInteger, nullable=False),
    Column("weight", Double, nullable=False),
    Column("weight_squared", Double, nullable=False),
    Column("outside", BigInteger, nullable=False),
)

audit_traits = Table(
    "audit_traits",
    metadata,
    Column("trait", Text, primary_key=True),
    Column("day", Instant, primary_key=True),
    Column("bin", Text, primary_key=True),
    # The first of the day's values that fell into the bin.
    Column("value", UserText, nullable=False),
    Column("count", BigInteger, nullable=False),
)

audit_changes = Table(
    "audit_changes",
    metadata,
    Column("day", Instant, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("text", UserText, nullable=False),
)

Index("traces_finished", traces.c.finished_at)
