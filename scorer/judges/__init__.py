"""Evaluators that ask a model: their prompts, and the checking of its replies."""
