"""A subject's history, read from the ledger."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import Connection

from shadowscore.ledger.alerts import discounted, readings
from shadowscore.ledger.scores import rollups
from shadowscore.ledger.scores.instruments import Series
from shadowscore.scorer.drift import weekends
from shadowscore.scorer.drift.absence import applied_share, decided_share
from shadowscore.scorer.drift.discounting import Discounted, Part, discount_all
from shadowscore.scorer.drift.history import History
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.subject import Subject
from shadowscore.scorer.drift.windows import Window
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment, Tally
from shadowscore.scorer.verdict import PASSED_BY_UNIT, as_rate

_Discounts = dict[datetime, Discounted]


def watch_id(subject: Subject, settings: DriftSettings) -> str:
    return digest(subject, settings.window.total_seconds())


def has_values(db: Connection, subject: Subject, since: datetime, until: datetime) -> bool:
    sums = rollups.by_segment(db, (subject.name, subject.instrument), since, until, [""])
    return any(
        one.count or (subject.kind != "score_drop" and one.undecided) for one in sums.values()
    )


@dataclass(slots=True)
class HistoryReader:
    series: Series
    settings: DriftSettings
    start: datetime
    end: datetime
    _new: dict[str, tuple[_Discounts, discounted.Progress]] = field(default_factory=dict)

    def read(self, db: Connection, line: Sequence[Subject]) -> tuple[History, bool]:
        """`line` is the subject, then those that it replaced. Says if it has windows of its own."""
        windows = [self._windows(db, one) for one in line]
        discounts = [self._discounts(db, *pair) for pair in zip(line, windows, strict=True)]
        # Where two instruments share a window, the later one's results stand.
        for position, own in enumerate(discounts):
            for start in [at for at in own if any(at in one for one in windows[:position])]:
                del own[start]
        scale = self.series.scale if line[0].kind == "score_drop" else Scale()
        merged = dict(ChainMap(*windows)), dict(ChainMap(*discounts))
        return History(merged[0], scale, self.settings, merged[1]), bool(windows[0])

    def save(self, db: Connection) -> None:
        """What `read` has worked out for the first time."""
        for watch, (windows, progress) in self._new.items():
            discounted.store(db, watch, windows, progress, self.start - weekends.LEARNT_FROM)

    def _windows(self, db: Connection, subject: Subject) -> dict[datetime, Window]:
        keys = () if subject.kind == "not_applicable" else self.settings.counted_segments
        cells = rollups.windows(
            db,
            self.start,
            self.end,
            self.settings.window,
            segment_keys=("", *keys),
            series=(subject.name, subject.instrument),
        )
        windows: defaultdict[datetime, dict[Segment, Tally]] = defaultdict(dict)
        for cell, tally in cells.items():
            watched = _watched(subject, tally)
            if watched.count and watched.weight and cell.segment[1] != rollups.OTHER:
                windows[cell.bucket][cell.segment] = watched
        return {start: window for start, window in windows.items() if ALL_TRAFFIC in window}

    def _discounts(
        self, db: Connection, subject: Subject, windows: dict[datetime, Window]
    ) -> _Discounts:
        can_page = subject.kind != "not_applicable" and subject.name not in PASSED_BY_UNIT.values()
        if not (windows and can_page):
            return {}
        watch, first = watch_id(subject, self.settings), min(windows)
        progress = discounted.progress(db, watch)
        if progress is None or first < progress.since:
            progress = discounted.Progress(first, first)
        known = discounted.between(db, watch, self.start, progress.until)
        unseen = {start: one for start, one in windows.items() if start >= progress.until}
        series = replace(self.series, instrument=subject.instrument)
        found = readings.parts(db, series, progress.until, self.end, self.settings.window)
        parts = _watched_parts(subject, found)
        new = dict(discount_all(unseen, parts, progress.regulars, self.settings))
        progress.until = max(progress.until, self.end)
        self._new[watch] = (new, progress)
        return known | new


def _watched_parts(
    subject: Subject, found: Iterable[tuple[datetime, list[Part]]]
) -> Iterator[tuple[datetime, list[Part]]]:
    for start, parts in found:
        watched = (part._replace(tally=_watched(subject, part.tally)) for part in parts)
        yield start, [part for part in watched if part.tally.count]


def _watched(subject: Subject, tally: Tally) -> Tally:
    if subject.kind == "not_applicable":
        return applied_share(tally)
    if subject.kind == "unscored":
        return decided_share(tally)
    return as_rate(subject.name, tally)
