"""Alerts, what people did about them, and the windows that the detectors have seen."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, Table, Text

from shadowscore.ledger.schema.base import Instant, Key, UserText, metadata

alerts = Table(
    "alerts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("name", UserText),
    Column("raised_at", Instant, nullable=False),
    Column("resolved_at", Instant),
    Column("body", Text, nullable=False),
    # The severity that the channels last heard of, or "ended", and whether there is news for them.
    Column("told", Text),
    Column("untold_news", Boolean, nullable=False),
    Column("messages", Integer, nullable=False),
    # Outside the body, which detectors overwrite. Null until the monitor has placed the alert.
    Column("incident", Text),
    # The incident under which the channels last heard of it.
    Column("told_incident", Text),
    Column("paged_at", Instant),
    Index("alerts_incident", "incident"),
    Index("alerts_raised", "raised_at"),
    Index("alerts_resolved", "resolved_at"),
)

# Rows are only ever added.
alert_acts = Table(
    "alert_acts",
    metadata,
    Column("key", Key, primary_key=True),
    Column("alert_id", Text, nullable=False),
    Column("act", Text, nullable=False),
    Column("person", UserText, nullable=False),
    Column("at", Instant, nullable=False),
    Column("until", Instant),
    Column("note", UserText),
    Index("alert_acts_alert", "alert_id"),
)

bands = Table(
    "bands",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", UserText, primary_key=True),
    Column("instrument", Text, primary_key=True),
    Column("start", Instant, primary_key=True),
    Column("end", Instant, nullable=False),
    Column("count", Integer, nullable=False),
    Column("mean", Double, nullable=False),
    Column("baseline", Double),
    Column("sigma", Double),
    sqlite_with_rowid=False,
)

# Only the windows in which someone had several results. Each is written once, when it is judged.
discounted_windows = Table(
    "discounted_windows",
    metadata,
    Column("watch", Text, primary_key=True),
    Column("start", Instant, primary_key=True),
    Column("body", Text, nullable=False),
)

# Written with the results and emptied by the monitor, so that a floor sees each failure once,
# however late it comes.
new_failures = Table(
    "new_failures",
    metadata,
    Column("key", Key, primary_key=True),
    Column("name", UserText, nullable=False),
    Column("instrument", Text, nullable=False),
    Column("trace_id", UserText, nullable=False),
    Column("timestamp", Instant, nullable=False),
    Column("segments", Text),
    Column("live", Boolean, nullable=False),
)

# The incident that each failure joined. It holds no text: reasons are read from the results.
floor_failures = Table(
    "floor_failures",
    metadata,
    Column("trace_id", UserText, primary_key=True),
    Column("floor", Text, primary_key=True),
    Column("alert_id", Text, nullable=False),
    Column("instrument", Text, nullable=False),
    Column("timestamp", Instant, nullable=False),
    Column("live", Boolean, nullable=False),
    Index("floor_failures_alert", "alert_id", "live", "timestamp"),
)
