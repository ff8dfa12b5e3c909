"""Langfuse: a source of traces, and a destination for scores and review items."""
