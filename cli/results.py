"""How commands show results."""

from collections.abc import Iterable
from typing import Any

from shadowscore.cli import output
from shadowscore.scorer.result import Result


def result_keys(result: Result) -> dict[str, Any]:
    """A result in `--json` output."""
    return {
        "status": result.status.value,
        "value": result.value,
        "label": result.label,
        "passed": result.passed,
        "reason": result.reason,
        "instrument": result.instrument,
        "details": result.details,
        "flipped": result.flipped,
        "provenance": result.provenance and result.provenance.model_dump(),
    }


def summary(result: Result) -> str:
    if result.value is None:
        return result.label or result.status.value
    outcome = {True: "pass", False: "fail", None: ""}[result.passed]
    is_plain = result.value == result.passed
    return result.label or (outcome if is_plain else f"{result.value:.3g} {outcome}".strip())


def show_results(results: Iterable[Result]) -> None:
    rows = ((one.name, summary(one), one.instrument, one.reason) for one in results)
    output.table(("score", "result", "instrument", "reason"), rows)
