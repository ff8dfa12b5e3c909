"""Deterministic evaluators: exact checks, which decide a trace, and heuristics, which flag it."""
