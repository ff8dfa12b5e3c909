"""The one reader that turns a trace into a case."""
