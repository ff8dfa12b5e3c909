"""A score history, run through the detectors that watch live traffic."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from shadowscore.scorer.alerts import Notice
from shadowscore.scorer.drift.absence import applied_share
from shadowscore.scorer.drift.detectors import Detectors
from shadowscore.scorer.drift.discounting import Discounted, Part, discount_all
from shadowscore.scorer.drift.history import History
from shadowscore.scorer.drift.memory import DetectorState
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.subject import Band, Subject
from shadowscore.scorer.drift.windows import Window, summed
from shadowscore.scorer.evaluator import UNBOUNDED, Scale
from shadowscore.scorer.people import Regulars, person_of
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment, Tally
from shadowscore.scorer.times import floor_time


@dataclass(slots=True)
class Replayed:
    notices: list[Notice] = field(default_factory=list)
    """In the order of time."""
    bands: dict[Subject, list[Band]] = field(default_factory=dict)


_Whose = tuple[str | None, str | None, tuple[Segment, ...]]


class ScoreHistory:
    """Takes scores in any order, and keeps only their sums."""

    def __init__(self, settings: DriftSettings) -> None:
        self._settings = settings
        self._sums: dict[Subject, dict[datetime, dict[_Whose, Tally]]] = defaultdict(
            lambda: defaultdict(lambda: defaultdict(Tally))
        )
        self._ranges: dict[Subject, tuple[float, float, bool]] = {}
        self._shared: dict[tuple[Segment, ...], tuple[Segment, ...]] = {}
        """One copy of each combination, as there are sums for every user."""
        self._not_applicable: dict[Subject, Counter[datetime]] = defaultdict(Counter)

    def add(
        self,
        subject: Subject,
        at: datetime,
        value: float,
        segments: Iterable[Segment] = (),
        weight: float = 1,
        user_id: str | None = None,
        session_id: str | None = None,
    ) -> None:
        window = self._sums[subject][floor_time(at, self._settings.window)]
        own = tuple(segments)
        window[user_id, session_id, self._shared.setdefault(own, own)].observe(value, weight)
        low, high, binary = self._ranges.get(subject, (value, value, True))
        self._ranges[subject] = (min(low, value), max(high, value), binary and value in (0, 1))

    def add_not_applicable(self, subject: Subject, at: datetime) -> None:
        self._not_applicable[subject][floor_time(at, self._settings.window)] += 1

    def replay(self) -> Replayed:
        series: dict[Subject, tuple[Scale, Mapping[datetime, Window]]] = {}
        discounted: dict[Subject, dict[datetime, Discounted]] = {}
        for subject, sums in self._sums.items():
            windows = {start: _window(own) for start, own in sorted(sums.items())}
            parts = ((start, _parts(sums[start])) for start in windows)
            discounted[subject] = dict(discount_all(windows, parts, Regulars(), self._settings))
            series[subject] = (likely_scale(*self._ranges[subject]), windows)
            if blank := self._not_applicable.get(subject):
                series[subject._replace(kind="not_applicable")] = (
                    Scale(),
                    _applied(windows, blank),
                )
        return replay(series, self._settings, discounted)


def _window(sums: Mapping[_Whose, Tally]) -> Window:
    return summed(dict.fromkeys((ALL_TRAFFIC, *whose[2]), one) for whose, one in sums.items())


def _parts(sums: Mapping[_Whose, Tally]) -> list[Part]:
    return [
        Part(person_of(user, session), person_of(None, session), segments, tally)
        for (user, session, segments), tally in sums.items()
        if user or session
    ]


def _applied(
    windows: Mapping[datetime, Window], blank: Counter[datetime]
) -> dict[datetime, Window]:
    counts = Counter({start: window[ALL_TRAFFIC].count for start, window in windows.items()})
    return {
        start: {ALL_TRAFFIC: applied_share(Tally(counts[start], not_applicable=blank[start]))}
        for start in counts + blank
    }


def replay(
    series: Mapping[Subject, tuple[Scale, Mapping[datetime, Window]]],
    settings: DriftSettings,
    discounted: Mapping[Subject, Mapping[datetime, Discounted]] | None = None,
) -> Replayed:
    replayed, timed, detectors = Replayed(), [], Detectors(series, settings)
    for subject in detectors.order:
        scale, windows = series[subject]
        history = History(windows, scale, settings, (discounted or {}).get(subject))
        outcomes = list(detectors.run(subject, history, DetectorState()))
        timed += [(start, notice) for start, seen in outcomes for notice in seen.notices]
        if subject.kind != "not_applicable":
            replayed.bands[subject] = [seen.band for _, seen in outcomes if seen.band]
    replayed.notices = [notice for _, notice in sorted(timed, key=lambda item: item[0])]
    return replayed


def likely_scale(low: float, high: float, binary: bool) -> Scale:
    if binary:
        return Scale()
    for bottom, top in ((0, 1), (1, 5)):
        if bottom <= low and high <= top:
            return Scale(kind="numeric", low=bottom, high=top)
    return UNBOUNDED
