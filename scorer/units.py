"""What is evaluated: a trace, a session or a span. One id names any of them in the ledger."""

from typing import Literal, get_args

Unit = Literal["trace", "session", "span"]
UNITS: tuple[Unit, ...] = get_args(Unit)
LONGEST_ID = 2000
"""In bytes. PostgreSQL indexes no more than about 2,700."""


def session_unit_id(session_id: str) -> str:
    """Prefixed, since applications often give a session the id of its first trace."""
    return f"session:{session_id}"


def span_unit_id(trace_id: str, span_id: str) -> str:
    """A span's own id need only be unique within its trace."""
    return f"span:{span_id}:{trace_id}"


def unit_of(unit_id: str) -> Unit:
    """By its prefix, for an id that the ledger does not have."""
    return next((unit for unit in UNITS if unit_id.startswith(f"{unit}:")), "trace")
