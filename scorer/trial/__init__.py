"""Comparing a candidate judge with the current one, case by case."""
