"""The weekly summary: its figures, their intervals and its words."""
