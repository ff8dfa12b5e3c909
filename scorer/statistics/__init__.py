"""Estimates, each with its count and interval."""
