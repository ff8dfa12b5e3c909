"""What a score means, with no network or database.

The names exported here are public, for writing evaluators. The modules behind them are internal.
"""

from shadowscore.scorer.case import Case, Message, Passage, ToolCall
from shadowscore.scorer.evaluator import Check
from shadowscore.scorer.result import Result

__all__ = ["Case", "Check", "Message", "Passage", "Result", "ToolCall"]
