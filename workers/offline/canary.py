"""Two versions compared on a file of past scores, and waiting for a comparison to be decided."""

import heapq
import math
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta

from shadowscore.integrations.files.row import Row
from shadowscore.integrations.files.scores import (
    COLUMNS,
    PastScore,
    cost_and_latency,
    is_on_trial,
    is_undecided,
    past_result,
    past_score,
)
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
from shadowscore.scorer.drift.replay import likely_scale
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.floors.replay import PastResult
from shadowscore.scorer.tally import Segment
from shadowscore.workers.offline.inputs import InputFile

_LOOK_EVERY_S = 10


class FileArms:
    def __init__(self, arms: Arms, given: InputFile, since: datetime, until: datetime) -> None:
        self._arms, self._path = arms, given.path
        self._results: defaultdict[tuple[str, str], list[ArmResult]] = defaultdict(list)
        self._examples: defaultdict[tuple[str, str], list[PastResult]] = defaultdict(list)
        self._traces: dict[object, tuple[ArmResult, float | None, float | None]] = {}
        self._segments: set[Segment] = set()
        self._names: set[str] = set()
        self._on_trial: set[tuple[str, str]] = set()
        for row, score, usage in given.rows(COLUMNS, self._read):
            self._segments.update(score.segments)
            self._names.add(score.name)
            is_old, is_new = (arms.segment(one) in score.segments for one in (False, True))
            is_wanted = score.name in arms.scores or not arms.scores
            if is_old != is_new and is_wanted and since <= score.timestamp < until:
                self._add(row, score, is_new, usage)

    def _read(self, row: Row) -> tuple[Row, PastScore, tuple[float | None, float | None]] | None:
        blank = math.nan if is_undecided(row) else None
        score = past_score(row, (self._arms.by, *self._arms.mix), if_blank=blank)
        return (row, score, cost_and_latency(row)) if score else None

    def _add(
        self, row: Row, score: PastScore, is_new: bool, usage: tuple[float | None, float | None]
    ) -> None:
        stratum = tuple(one for one in score.segments if one[0] in self._arms.mix)
        whose, key = (score.user_id, score.session_id), (score.name, score.instrument)
        value = None if math.isnan(score.value) else score.value
        result = ArmResult(score.timestamp, is_new, value, score.weight, *whose, stratum)
        self._results[key].append(result)
        if is_on_trial(row):
            self._on_trial.add(key)
        past = past_result(row, score)
        if is_new and value is not None and past.trace_id and past.passed is not True:
            self._examples[key].append(past)
        if usage != (None, None):
            self._traces.setdefault(past.trace_id or row.line, (result, *usage))

    def compare(self) -> CanaryReport:
        keys = {key for key, _ in self._segments}
        if missing := [key for key in (self._arms.by, *self._arms.mix) if key not in keys]:
            raise InputError(f"No score in {self._path} has a value for {missing[0]!r}.")
        questions.check_values(self._arms, self._segments)
        questions.check_scores(self._arms, self._names)
        report = comparing.compare(self._arms, self._scores())
        scores = tuple(self._with_examples(one, report.period) for one in report.scores)
        usage = tuple(self._usage(is_new, report.period) for is_new in (False, True))
        return report.model_copy(update={"scores": scores, "usage": usage})

    def _scores(self) -> list[ScoreResults]:
        """Two instruments are never compared: a score takes the latest one that has both arms."""

        def rank(key: tuple[str, str]) -> tuple[int, datetime]:
            own = self._results[key]
            return len({one.is_new for one in own}), max(one.at for one in own)

        keys = [key for key in self._results if key not in self._on_trial] or list(self._results)
        found = []
        for name, instrument in sorted(dict(sorted(keys, key=rank)).items()):
            results = self._results[name, instrument]
            values = {one.value for one in results if one.value is not None} or {0}
            scale = likely_scale(min(values), max(values), values <= {0, 1})
            found.append(ScoreResults(name, instrument, scale, results))
        return found

    def _with_examples(self, score: ScoreComparison, period: Period) -> ScoreComparison:
        poor = (
            one
            for one in self._examples[score.name, score.instrument]
            if period.start <= one.reading.at <= period.end
            and questions.is_poor(one.reading.value, one.passed, score)
        )
        worst = tuple(
            Example(
                trace_id=str(one.trace_id), value=one.reading.value, reason=one_line(one.reason)
            )
            for one in heapq.nsmallest(MOST_WORST, poor, key=lambda one: one.reading.value)
        )
        return score.model_copy(update={"worst": worst})

    def _usage(self, is_new: bool, period: Period) -> Usage:
        own = (one for one in self._traces.values() if one[0].is_new == is_new)
        within = (one for one in own if period.start <= one[0].at <= period.end)
        return comparing.usage_of([(result.weight, cost, wait) for result, cost, wait in within])


def wait_for_verdict(
    look: Callable[[], CanaryReport], deadline: timedelta, tell: Callable[[str], object]
) -> CanaryReport | None:
    """The last report, or None if there never was anything to compare."""
    end, told = time.monotonic() + deadline.total_seconds(), None
    while True:
        try:
            report = look()
            open_ones = [one.name for one in report.scores if one.verdict == "undecided"]
            state = f"Waiting for: {', '.join(open_ones)}."
        except NothingToCompareError as error:
            report, state = None, f"Waiting. {error}"
        if report and report.is_decided:
            return report
        if state != told:
            tell(told := state)
        if (left := end - time.monotonic()) <= 0:
            return report
        time.sleep(min(left, _LOOK_EVERY_S))
