"""Every kind of check, by the name that settings use."""

from shadowscore.scorer.checks.answers import Answered, Cost, Latency, Patterns
from shadowscore.scorer.checks.approval import ToolApproval
from shadowscore.scorer.checks.assertions import State, ToolResult
from shadowscore.scorer.checks.citations import Citations
from shadowscore.scorer.checks.figures import Figures
from shadowscore.scorer.checks.leaks import Leaks
from shadowscore.scorer.checks.obligations import Obligations
from shadowscore.scorer.checks.outcome import Outcome
from shadowscore.scorer.checks.overlap import Overlap
from shadowscore.scorer.checks.own import OwnCheck
from shadowscore.scorer.checks.schemas import OutputSchema, ToolArguments
from shadowscore.scorer.checks.tools import ToolAllowlist, ToolErrors, ToolLoops, ToolOrder
from shadowscore.scorer.evaluator import Check

_NEED_NO_SETTINGS: dict[str, type[Check]] = {
    "outcome": Outcome,
    "tool_allowlist": ToolAllowlist,
    "tool_errors": ToolErrors,
    "tool_loops": ToolLoops,
    "answered": Answered,
    "leaks": Leaks,
    "citations": Citations,
    "overlap": Overlap,
    "figures": Figures,
    "obligations": Obligations,
}
CHECKS: dict[str, type[Check]] = {
    **_NEED_NO_SETTINGS,
    "tool_approval": ToolApproval,
    "tool_order": ToolOrder,
    "tool_arguments": ToolArguments,
    "tool_result": ToolResult,
    "state": State,
    "output_schema": OutputSchema,
    "patterns": Patterns,
    "latency": Latency,
    "cost": Cost,
    "python": OwnCheck,
}
DEFAULT_CHECKS = tuple(_NEED_NO_SETTINGS)
