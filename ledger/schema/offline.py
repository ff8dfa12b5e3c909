"""Calibrations, the cases that are judged again, and offline runs."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text

from shadowscore.ledger.schema.base import Instant, UserText, metadata

calibrations = Table(
    "calibrations",
    metadata,
    Column("instrument", Text, primary_key=True),
    Column("name", UserText, primary_key=True),
    Column("trust", Text, nullable=False),
    Column("report", Text, nullable=False),
)

anchors = Table(
    "anchors",
    metadata,
    Column("instrument", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("user_id", UserText),
    Column("body", Text, nullable=False),
)

trial_verdicts = Table(
    "trial_verdicts",
    metadata,
    Column("trace_key", BigInteger, primary_key=True),
    Column("instrument", Text, primary_key=True),
    Column("case_hash", Text, nullable=False),
    Column("input_key", Text),
    Column("results", Text, nullable=False),
    Index("trial_verdicts_input", "input_key"),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("started_at", Instant, nullable=False),
    # Runs can be compared when this is equal.
    Column("footing", Text, nullable=False),
    Column("green", Boolean),
    Column("body", Text, nullable=False),
    Index("runs_time", "started_at"),
)

run_items = Table(
    "run_items",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("user_id", UserText),
    Column("body", Text, nullable=False),
)
