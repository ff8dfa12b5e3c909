"""The paths of the pages that messages and other pages link to."""

from datetime import datetime
from urllib.parse import quote, urlencode

from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment
from shadowscore.scorer.times import iso
from shadowscore.scorer.units import session_unit_id


def path(route: str, **query: object) -> str:
    """Empty values are left out."""
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    return f"{route}?{urlencode(given, doseq=True, safe=':')}" if given else route


def alert(alert_id: str) -> str:
    return f"/alerts/{quote(alert_id, safe='')}"


def run(run_id: str) -> str:
    return f"/runs/{quote(run_id, safe='')}"


def trace(trace_id: str) -> str:
    # In the query, since browsers rewrite an id such as ".." in a path, however it is quoted.
    return path("/trace", id=trace_id)


def session(session_id: str) -> str:
    return trace(session_unit_id(session_id))


def segment(one: Segment) -> str:
    """As a query's value."""
    return "" if one == ALL_TRAFFIC else "=".join(one)


def traces(
    name: str, instrument: str, start: datetime, end: datetime, within: Segment, **more: object
) -> str:
    """The results that a score's mean counts in a stretch of time. `more` are other filters."""
    times = {"start": iso(start), "end": iso(end)}
    return path(
        "/traces", name=name, instrument=instrument, **times, segment=segment(within), **more
    )


def alert_traces(of: Alert) -> str:
    """The results that an alert on a score is about."""
    outcomes = {"unscored": "unscored", "not_applicable": "not_applicable"}
    result = "failed" if of.floor == 1 else outcomes.get(of.kind)
    # A mix shift names the segment that grew, and its figures are those of all traffic.
    within = ALL_TRAFFIC if of.kind == "mix_shift" else of.segment
    times = (of.since, of.until or of.raised_at)
    return traces(of.name or "", of.instrument or "", *times, within, result=result)
