"""What lies behind an alert. It quotes users' text, so it is read when needed and never stored."""

from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, func, select

from shadowscore.ledger.alerts import failures
from shadowscore.ledger.feedback import scores as feedback
from shadowscore.ledger.queue.traces import in_segment
from shadowscore.ledger.retention import REMOVED
from shadowscore.ledger.schema import pipeline as tables
from shadowscore.ledger.scores import events, results
from shadowscore.scorer.alerts import MOST_WORST, Alert, Reason, WorstTrace, one_line
from shadowscore.scorer.reasons import commonest, usual_level
from shadowscore.scorer.tally import ALL_TRAFFIC

_AROUND = timedelta(hours=3)
_MOST_CHANGES, _MOST_TEXTS = 5, 5000
_results, _traces = tables.results.c, tables.traces.c


def explained(db: Connection, alert: Alert) -> Alert:
    """With its worst traces, its commonest reasons and what changed when it began."""
    if not alert.is_about_traffic:
        return alert
    found = {"worst": worst_traces(db, alert), "reasons": _reasons(db, alert)}
    return alert.model_copy(update=found | {"changes": _changes(db, alert)})


def worst_traces(db: Connection, alert: Alert) -> tuple[WorstTrace, ...]:
    if alert.floor == 1:
        return failures.first(db, alert)
    if alert.name is None or alert.instrument is None or alert.until is None:
        return ()
    if alert.kind == "not_applicable":
        examples = (one for one in _reasons(db, alert) if one.trace_id)
        return tuple(
            WorstTrace(trace_id=str(one.trace_id), value=None, reason=one.text) for one in examples
        )
    if imported := feedback.worst(db, alert.name, alert.since, alert.until, limit=MOST_WORST):
        return tuple(
            WorstTrace(trace_id=one.whole_id, value=one.score.value, reason=one.text, link=None)
            for one in imported
            if one.disliked is not False and one.result.decided
        )
    found = results.worst(
        db,
        (alert.name, alert.instrument),
        alert.since,
        alert.until,
        segment=alert.segment,
        limit=MOST_WORST,
        undecided=alert.kind == "unscored",
    )
    return tuple(
        WorstTrace(
            trace_id=trace.trace_id,
            value=result.value,
            reason=_in_words(alert, result.reason),
            link=trace.link,
        )
        for trace, result in found
        if result.passed is not True or result.value != 1
    )


def _reasons(db: Connection, alert: Alert) -> tuple[Reason, ...]:
    if alert.name is None or alert.until is None:
        return ()
    if imported := feedback.worst(db, alert.name, alert.since, alert.until, limit=_MOST_TEXTS):
        return commonest(
            Reason(text=one.text, count=1, trace_id=one.whole_id)
            for one in imported
            if one.disliked and REMOVED not in one.text
        )
    query = (
        select(_results.reason, func.count(), func.min(_traces.trace_id))
        .join_from(tables.results, tables.traces, _traces.key == _results.trace_key)
        .where(_results.name == alert.name, _results.instrument == alert.instrument)
        .where(_results.timestamp >= alert.since, _results.timestamp < alert.until)
        .where(_results.reason != REMOVED, _counts_against(alert))
        .group_by(_results.reason)
        .order_by(func.count().desc(), _results.reason)
    )
    if alert.segment != ALL_TRAFFIC:
        query = query.where(in_segment(alert.segment))
    rows = db.execute(query.limit(_MOST_TEXTS))
    return commonest(
        Reason(text=_in_words(alert, text), count=count, trace_id=one) for text, count, one in rows
    )


def _in_words(alert: Alert, reason: str) -> str:
    if alert.kind != "review_load":
        return one_line(reason)
    flags = (flag.partition(":") for flag in reason.split(", "))
    return one_line(
        ", ".join(f"{why.replace('_', ' ')} ({name})" for why, _, name in flags if name)
    )


def _counts_against(alert: Alert) -> ColumnElement[bool]:
    if alert.kind == "not_applicable":
        return _results.status == "not_applicable"
    if alert.kind == "unscored":
        return results.IS_UNDECIDED
    return ~_results.passed | (_results.passed.is_(None) & (_results.value < usual_level(alert)))


def _changes(db: Connection, alert: Alert) -> tuple[str, ...]:
    """Those of the score's own evaluator come first."""
    evaluator = (alert.name or "").partition(".")[0]
    found = events.listed(db, since=alert.since - _AROUND)
    near = [one for one in found if one.at <= alert.since + _AROUND]
    near.sort(key=lambda one: one.name not in (None, evaluator, alert.name))
    return tuple(dict.fromkeys(one.text for one in near))[:_MOST_CHANGES]
