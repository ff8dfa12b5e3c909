"""Eval runs, and the decision whether one may ship."""
