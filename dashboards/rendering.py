"""Templates. Everything is escaped, and no template marks anything as safe."""

import math
from functools import partial
from pathlib import Path
from shlex import quote
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from shadowscore.dashboards import cookies, findings, links
from shadowscore.dashboards.highlights import has_mark
from shadowscore.ledger.scores.instruments import Series
from shadowscore.scorer.checks.calls import of_this_turn
from shadowscore.scorer.drift.wording import segment_text, time_text, value_text
from shadowscore.scorer.evidence import as_text
from shadowscore.scorer.gate.paired import cautions
from shadowscore.scorer.tally import Tally
from shadowscore.scorer.times import iso
from shadowscore.scorer.units import unit_of
from shadowscore.scorer.verdict import PASSED_BY_UNIT, as_rate, bounds_text, failure_bounds
from shadowscore.scorer.wording import counted, percent, share

_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


def _level(tally: Tally, series: Series) -> str:
    if series.name in PASSED_BY_UNIT.values():
        return bounds_text(tally.bounds)
    return "unknown" if tally.mean is None else value_text(tally.mean, series.scale)


def _is_weighted(tally: Tally) -> bool:
    """Whether its results had unequal chances, so that its mean is not their plain average."""
    own = tally.unfailed()
    return not math.isclose(own.weight**2, own.count * own.weight_squared, rel_tol=1e-6)


def _noun(series: Series) -> str:
    """What each of the series' results stands for."""
    return "score" if series.role == "feedback" else series.unit


def _web_link(url: str | None) -> str | None:
    """A stored link must never be a script."""
    return url if url and url.startswith(("http://", "https://")) else None


_templates.filters |= {
    "n": lambda number: f"{number:,}",
    "percent": percent,
    "time": time_text,
    "iso": iso,
    "segment": segment_text,
    "on": value_text,
    "of": partial(share, when_none="none yet"),
    "counted": counted,
    "noun": _noun,
    "level": _level,
    "size": lambda tally, series: as_rate(series.name, tally).count,
    "failure_rate": lambda verdicts: bounds_text(failure_bounds(verdicts)),
    "paired_cautions": cautions,
    "own_calls": of_this_turn,
    "as_text": as_text,
    "web_link": _web_link,
    "shell_word": quote,
    "unit_of": unit_of,
    "verified_quote": findings.verified_quote,
    "named_turn": findings.named_turn,
    "failed_turns": findings.failed_turns,
}
_templates.tests["marked"] = has_mark
_templates.tests["weighted"] = _is_weighted
_templates.globals |= {"links": links, "zip": zip}


def page(request: Request, template: str, /, status: int = 200, **values: Any) -> HTMLResponse:
    shared = {
        "path": request.url.path,
        "token": request.state.token,
        "person": cookies.user_name(request),
        "signed_in": bool(request.state.user),
    }
    html = _templates.get_template(f"{template}.html").render(shared | values)
    return HTMLResponse(html.encode(errors="replace"), status)
