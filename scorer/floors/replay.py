"""A score history, held to the floors that watch live traffic."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from shadowscore.scorer.alerts import MOST_WORST, Notice, WorstTrace, one_line
from shadowscore.scorer.drift.replay import likely_scale
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.floors import incidents
from shadowscore.scorer.floors.settings import Floor
from shadowscore.scorer.floors.watch import FloorState, FloorWatch, alarm_budget, by_hour
from shadowscore.scorer.people import Reading
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment


@dataclass(frozen=True, slots=True)
class PastResult:
    reading: Reading
    passed: bool | None = None
    trace_id: str | None = None
    reason: str = ""


class FloorHistory:
    """Takes results in any order, and keeps those that a floor needs."""

    def __init__(self, floors: Sequence[Floor], settings: DriftSettings) -> None:
        self._budget = alarm_budget(settings, floors)
        self._readings: dict[Floor, list[Reading]] = {floor: [] for floor in floors}
        self._failures: dict[Floor, dict[object, PastResult]] = {floor: {} for floor in floors}
        self.names = {floor.score for floor in floors}
        self.segment_keys = sorted({floor.segment[0] for floor in floors} - {""})
        self.unmatched = list(floors)
        """Those that no result was for."""

    def add(self, name: str, result: PastResult, segments: Collection[Segment]) -> None:
        for floor, readings in self._readings.items():
            if floor.score != name or floor.segment not in (ALL_TRAFFIC, *segments):
                continue
            if floor in self.unmatched:
                self.unmatched.remove(floor)
            if not floor.allows_no_failure:
                readings.append(result.reading)
            elif incidents.is_failure(result.passed, result.reading.value):
                # A trace that was scored again is still one failure.
                failures = self._failures[floor]
                failures.setdefault(result.trace_id or len(failures), result)

    def replay(self) -> Iterator[Notice]:
        for position, (floor, readings) in enumerate(self._readings.items()):
            if failures := self._failures[floor]:
                yield _one_incident(floor, sorted(failures.values(), key=lambda f: f.reading.at))
            if readings:
                scale = _scale_of(floor, readings)
                if misfit := floor.misfit(scale):
                    raise InputError(f"`alerts.floors.{position}.at_least`: {misfit}.")
                state = FloorState(heaviest=max(one.weight for one in readings))
                watch = FloorWatch(floor, scale, self._budget, state)
                for hour in by_hour(readings).values():
                    yield from watch.see(hour)


def _scale_of(floor: Floor, readings: Sequence[Reading]) -> Scale:
    values = {one.value for one in readings}
    if values == {1} and floor.at_least > 1:
        return likely_scale(1, floor.at_least, binary=False)
    return likely_scale(min(values), max(values), binary=values <= {0, 1})


def _one_incident(floor: Floor, failures: Sequence[PastResult]) -> Notice:
    """Nobody resolves it in a replay, so every failure joins the first."""
    times = [one.reading.at for one in failures]
    alert = incidents.opened(floor, times[0].isoformat(), times[0], times[0])
    worst = tuple(
        WorstTrace(trace_id=one.trace_id, value=one.reading.value, reason=one_line(one.reason))
        for one in failures[:MOST_WORST]
        if one.trace_id
    )
    alert = incidents.with_failures(alert, times, "trace").model_copy(update={"worst": worst})
    return Notice(change="raised", alert=alert)
