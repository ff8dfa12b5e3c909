"""What a score means, with no network or database.

The names exported here are public, for writing evaluators. The modules behind them are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Case", "Check", "Message", "Passage", "Result", "ToolCall"]

if TYPE_CHECKING:
    from shadowscore.scorer.case import Case, Message, Passage, ToolCall
    from shadowscore.scorer.evaluator import Check
    from shadowscore.scorer.result import Result
else:

    def __getattr__(name: str) -> object:
        """Loaded on first use, so that `--help` does not wait for pydantic."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = {"Check": "evaluator", "Result": "result"}.get(name, "case")
        return getattr(import_module(f"{__name__}.{module}"), name)
