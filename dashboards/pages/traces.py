"""The list of traces: for browsing, and as what every figure opens."""

from dataclasses import asdict, dataclass, replace
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from sqlalchemy import Connection

from shadowscore.dashboards.pages.overview import segment_choices
from shadowscore.dashboards.pages.score import series_of
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.site import ThisSite
from shadowscore.dashboards.view import ExactView, View
from shadowscore.ledger.queue import traces
from shadowscore.ledger.queue.funnel import Stage
from shadowscore.ledger.review import verdicts
from shadowscore.ledger.review.filters import LabelFilter
from shadowscore.ledger.scores import instruments, listing, outcomes
from shadowscore.ledger.scores.instruments import Series
from shadowscore.ledger.scores.listing import InstrumentSpans, Listing, Paging
from shadowscore.ledger.scores.outcome_filter import Outcome, OutcomeFilter
from shadowscore.ledger.scores.selection import Selection
from shadowscore.scorer.case import Case
from shadowscore.scorer.result import Flag
from shadowscore.scorer.review.answers import OVERALL
from shadowscore.scorer.units import UNITS, Unit
from shadowscore.scorer.verdict import PASSED_BY_UNIT

router = APIRouter()
_PAGE = 50
_JUDGED = "judged"
"""In place of an instrument: the verdicts that the failure rate counts, from whichever suite."""
_UNITS: dict[str, tuple[Unit, ...]] = {"": ("trace", "session"), "all": UNITS}
_UNITS |= {one: (one,) for one in UNITS}


@dataclass(frozen=True)
class Filters:
    """The query's parameters, besides the range and the segment."""

    name: str = ""
    instrument: str = ""
    result: Outcome | Literal[""] = ""
    value: Annotated[float | None, Query(allow_inf_nan=False)] = None
    category: str = ""
    flag: Literal["", "any", "none"] | Flag = ""
    label: LabelFilter | Literal[""] = ""
    stage: Stage | Literal["", "drawn"] = ""
    unit: Unit | Literal["", "all"] = ""
    feedback: str = ""
    disliked: bool | None = None


async def _filters(
    given: Annotated[Filters, Depends()], undecided: bool = False, was: str | None = None
) -> Filters:
    """`was` is the score that the filter box showed. Its bins and classes fit no other score."""
    if was is not None and was != given.name:
        given = replace(given, instrument="", value=None, category="")
    if undecided:
        given = replace(given, result="unscored")
    if not given.name:
        is_of_verdict = given.result in ("failed", "passed", "unscored")
        result = given.result if is_of_verdict else ""
        return replace(given, instrument="", result=result, value=None, category="")
    return replace(given, unit="", result="" if given.result == "scored" else given.result)


@router.get("/traces")
def listed(
    request: Request,
    site: ThisSite,
    view: ExactView,
    filters: Annotated[Filters, Depends(_filters)],
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Response:
    with site.ledger.reading() as db:
        series = _series(db, filters)
        found = _listing(db, view, filters, series, Paging(_PAGE, offset))
        keys = [row.trace.key for row in found.rows if row.trace]
        cases, human = traces.stored_cases(db, keys), verdicts.of_traces(db, keys)
        current = [one for one in instruments.all_series(db) if one.current]
        segments = segment_choices(db, site, view)
    last_page = max(0, found.listed - 1) // _PAGE * _PAGE
    return page(
        request,
        "traces",
        view=view,
        filters=asdict(filters),
        series=series,
        is_judged=filters.instrument == _JUDGED,
        found=found,
        exchanges={key: _exchange(case) for key, case in cases.items()},
        labels={key: own[OVERALL] for key, own in human.items() if OVERALL in own},
        scores=sorted({one.name for one in (*current, series) if one}),
        units=[unit for unit in UNITS if any(one.unit == unit for one in current)],
        segments=segments,
        is_unknown_key=view.segment[0] not in ("", *site.drift.segments),
        flags=list(Flag),
        offset=offset,
        previous=min(max(0, offset - _PAGE), last_page) if offset else None,
        next=offset + _PAGE if offset + _PAGE < found.listed else None,
    )


def _series(db: Connection, filters: Filters) -> Series | None:
    if not filters.name:
        return None
    is_judged = filters.instrument == _JUDGED and filters.name in PASSED_BY_UNIT.values()
    return series_of(db, filters.name, None if is_judged else filters.instrument)[0]


def _listing(
    db: Connection, view: View, filters: Filters, series: Series | None, paging: Paging
) -> Listing:
    where = (view.start, view.end, view.segment)
    chosen = Selection(
        *where,
        flag=filters.flag,
        label=filters.label,
        stage=filters.stage,
        feedback=filters.feedback,
        disliked=filters.disliked is not False,
    )
    if series is None:
        return listing.of_traces(db, chosen, _UNITS[filters.unit], filters.result or "any", paging)
    wanted = OutcomeFilter(filters.result or "scored", filters.value, filters.category)
    if series.role == "feedback":
        return listing.of_feedback(db, chosen, series.name, wanted, paging)
    counted: InstrumentSpans = {series.instrument: None}
    if filters.instrument == _JUDGED:
        counted = outcomes.suites(db, *where, series.unit)
    return listing.of_score(db, chosen, series.name, counted, wanted, paging)


def _exchange(case: Case) -> tuple[str, str]:
    """What was asked and answered. Of a session, its first question and its last answer."""
    turns = case.turns or (case,)
    question = next((one.question for one in turns if one.question), "")
    answer = next((one.answer for one in reversed(turns) if one.answer), "")
    if not answer and (calls := turns[-1].tool_calls):
        answer = f"(No answer. Its last tool call was {calls[-1].name}.)"
    return question, answer
