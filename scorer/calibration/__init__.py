"""How well a judge agrees with people, and whether that is enough to trust it."""
