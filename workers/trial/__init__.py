"""Trying other settings on stored and labelled cases, while nothing live changes."""
