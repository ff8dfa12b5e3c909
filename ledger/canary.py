"""Two versions compared on the ledger's results."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from pydantic_core import from_json
from sqlalchemy import Connection, func, select

from shadowscore.ledger.alerts import readings
from shadowscore.ledger.offline import calibrations
from shadowscore.ledger.queue.traces import in_segment, segments_from
from shadowscore.ledger.schema.pipeline import cases, segment_values, traces
from shadowscore.ledger.scores import instruments, results
from shadowscore.ledger.scores.instruments import Series
from shadowscore.scorer.alerts import MOST_WORST, one_line
from shadowscore.scorer.canary import comparing, questions
from shadowscore.scorer.canary.comparing import NothingToCompareError, ScoreResults
from shadowscore.scorer.canary.report import (
    ArmResult,
    Arms,
    CanaryReport,
    Example,
    Period,
    ScoreComparison,
    Usage,
)
from shadowscore.scorer.drift.settings import VERSION_KEYS
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.result import ASK_A_MODEL
from shadowscore.scorer.tally import LARGEST_VALUE, Segment, Tally
from shadowscore.scorer.times import END_OF_TIME

_BEFORE, _INSTANT = timedelta(days=7), timedelta(milliseconds=1)
_MOST_CASES = 2000
_values = segment_values.c


def versions(db: Connection) -> dict[Segment, tuple[datetime, datetime]]:
    """Each segment's first and last day."""
    segment = (_values.segment_key, _values.segment_value)
    query = select(*segment, func.min(_values.day), func.max(_values.day)).group_by(*segment)
    return {(key, value): (first, last) for key, value, first, last in db.execute(query)}


def compare(
    db: Connection, arms: Arms, since: datetime | None = None, until: datetime | None = None
) -> CanaryReport:
    """Without `since` it starts a week before the earlier arm gave way to, or met, the later."""
    known = versions(db)
    arms = _with_stored_keys(arms, {key for key, _ in known})
    questions.check_values(arms, known)
    every = [one for one in instruments.all_series(db) if one.current and one.scale.ordered]
    series = {one.name: one for one in every if one.role != "trace"}
    questions.check_scores(arms, series)
    firsts, lasts = zip(*(known[arms.segment(is_new)] for is_new in (False, True)), strict=True)
    times = (since or min(max(firsts), min(lasts)) - _BEFORE, until or END_OF_TIME)
    scores = [
        ScoreResults(name, one.instrument, one.scale, list(_results(db, one, arms, *times)))
        for name, one in series.items()
        if name in arms.scores or not arms.scores
    ]
    report = comparing.compare(arms, scores)
    explained = (_explained(db, one, series[one.name], report) for one in report.scores)
    usage = tuple(_usage(db, arms.segment(is_new), report.period) for is_new in (False, True))
    return report.model_copy(update={"scores": tuple(explained), "usage": usage})


def _with_stored_keys(arms: Arms, keys: set[str]) -> Arms:
    def stored(key: str) -> str:
        spellings = (key, f"metadata.{key}", f"score.{key}", key.removesuffix("s"))
        if (found := next((one for one in spellings if one in keys), None)) is None:
            if key in VERSION_KEYS or not keys:
                raise NothingToCompareError(f"No scored trace has a {key} yet.")
            raise InputError(
                f"No scored trace has a {key!r}; they have {', '.join(sorted(keys))}. "
                "Another key is counted from the time when it is added to `[drift] segments`."
            )
        return found

    return arms.model_copy(update={"by": stored(arms.by), "mix": tuple(map(stored, arms.mix))})


def _results(
    db: Connection, series: Series, arms: Arms, start: datetime, end: datetime
) -> Iterator[ArmResult]:
    old, new = arms.segment(False), arms.segment(True)
    in_either = in_segment(old) | in_segment(new)
    for row, result, chance in readings.in_order(db, series, start, end, [in_either]):
        # Feedback has a version only where its trace was sampled, which a dislike makes likelier.
        chance = row.probability if series.role == "feedback" else chance
        segments = segments_from(row.segments)
        has_value = result.value is not None and abs(result.value) <= LARGEST_VALUE
        is_counted = has_value or Tally.of(result).undecided
        if chance and is_counted and (old in segments) != (new in segments):
            stratum = tuple(one for one in segments if one[0] in arms.mix)
            whose = (row.user_id, row.session_id)
            value = result.value if has_value else None
            yield ArmResult(row.timestamp, new in segments, value, 1 / chance, *whose, stratum)


def _explained(
    db: Connection, score: ScoreComparison, series: Series, report: CanaryReport
) -> ScoreComparison:
    key, period = (series.name, series.instrument), report.period
    times, segment = (period.start, period.end + _INSTANT), report.arms.segment(True)
    worst = tuple(
        Example(trace_id=on.trace_id, value=one.value, reason=one_line(one.reason), link=on.link)
        for on, one in results.worst(db, key, *times, segment=segment, limit=MOST_WORST)
        if one.value is not None and questions.is_poor(one.value, one.passed, score)
    )
    trust = calibrations.trust(db, *key) if series.role in ASK_A_MODEL else None
    return score.model_copy(update={"worst": worst, "trust": trust})


def _usage(db: Connection, segment: Segment, period: Period) -> Usage:
    """Of the latest in the usual sample, as outside it only failures keep their cases."""
    query = select(traces.c.probability, cases.c.body).join(
        cases, cases.c.trace_key == traces.c.key
    )
    query = query.where(traces.c.unit == "trace", traces.c.probability > 0, in_segment(segment))
    query = query.where(traces.c.timestamp.between(period.start, period.end + _INSTANT))
    query = query.order_by(traces.c.timestamp.desc()).limit(_MOST_CASES)
    rows = db.execute(query.execution_options(yield_per=100))
    found = ((1 / chance, from_json(body)) for chance, body in rows)
    return comparing.usage_of(
        [(w, case.get("cost_usd"), case.get("latency_s")) for w, case in found]
    )
