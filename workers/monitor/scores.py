"""Feeding the detectors from the ledger's rollups. Each window enters them once."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Connection

from shadowscore.ledger import state
from shadowscore.ledger.alerts import alert_news, bands, notices
from shadowscore.ledger.database import Ledger
from shadowscore.ledger.feedback import scores as feedback
from shadowscore.ledger.feedback import series as feedback_series
from shadowscore.ledger.queue import slices, traces
from shadowscore.ledger.scores import instruments, rollups
from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.drift.baseline import Window
from shadowscore.scorer.drift.history import History, earliest_needed
from shadowscore.scorer.drift.memory import DetectorState
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.subject import Band, Subject
from shadowscore.scorer.drift.watch import DriftDetector
from shadowscore.scorer.errors import ServiceError
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment, Tally
from shadowscore.scorer.times import EPOCH, floor_time
from shadowscore.scorer.units import Unit
from shadowscore.scorer.verdict import as_rate

_JUDGED_UNTIL = "monitor:judged_until"
_SESSIONS_JUDGED_UNTIL = "monitor:sessions_judged_until"
_MEMORY = TypeAdapter(DetectorState)


@dataclass(frozen=True, slots=True)
class _Round:
    until: datetime
    previous: datetime | None
    """Where the last round ended. Earlier windows come from a backfill or from rescoring."""
    first_bucket: datetime
    sharing: int
    open_alerts: list[Alert]

    @property
    def has_acts(self) -> bool:
        """Whether a person has closed an alert that a detector still holds."""
        return any(alert.resolved_at for alert in self.open_alerts)


def watch_scores(ledger: Ledger, settings: DriftSettings, now: datetime) -> None:
    """Blocks. Holds one subject's history at a time, and commits each on its own."""
    with ledger.reading() as db:
        subjects, open_alerts = dict(_subjects(db)), alert_news.unresolved(db)
        ready, buckets = evaluated_until(db, settings, now), rollups.time_range(db)
        if ready is None or buckets is None:
            return
        until = floor_time(ready, settings.window)
        # Sessions end long after their last turn, and must not keep traces' alerts waiting.
        quiet = traces.oldest_pending(db, found_since=now - settings.deadline, sessions=True)
        ends = {_JUDGED_UNTIL: until}
        ends[_SESSIONS_JUDGED_UNTIL] = floor_time(min(until, quiet or until), settings.window)
        sharing, rounds = sum(subject.kind != "review_load" for subject in subjects), {}
        for key, end in ends.items():
            previous = (stored := state.get(db, key)) and datetime.fromisoformat(stored)
            rounds[key] = _Round(end, previous, buckets[0], sharing, open_alerts)
    watching, failed = set(), {}
    for subject, (scale, unit) in subjects.items():
        this = rounds[_SESSIONS_JUDGED_UNTIL if unit == "session" else _JUDGED_UNTIL]
        try:
            watching |= _advance(ledger, subject, scale, unit, settings, this)
        except ServiceError:
            raise
        except Exception as error:
            # One score's fault must neither stop the others nor end its own incidents.
            failed[subject.name] = f"{type(error).__name__}: {error}".partition("\n")[0]
            watching |= {alert.id for alert in open_alerts if alert.name == subject.name}
    with ledger.writing() as db:
        notices.set_unwatched(db, failed)
        for key, end in ends.items():
            state.put(db, key, end.isoformat())
        for alert in alert_news.unresolved(db):
            if alert.until and alert.kind != "floor" and alert.id not in watching:
                why = "Its evaluator or the drift window was changed, which starts a new series."
                ended = {"resolved_at": now, "resolution": why} if not alert.resolved_at else {}
                alert_news.save(db, alert.model_copy(update=ended), news=True)


def _subjects(db: Connection) -> Iterator[tuple[Subject, tuple[Scale, Unit]]]:
    first_parts: dict[str, instruments.Series] = {}
    for series in sorted(instruments.all_series(db), key=lambda one: one.name):
        if series.current and series.scale.ordered:
            yield Subject.of_score(series.name, series.instrument), (series.scale, series.unit)
        # An evaluator's parts go unscored together, so one of them stands for all.
        if series.current and series.role not in ("trace", "feedback"):
            first_parts.setdefault(series.instrument, series)
    for instrument, series in first_parts.items():
        yield Subject("unscored", series.name, instrument), (Scale(), series.unit)


def evaluated_until(db: Connection, settings: DriftSettings, now: datetime) -> datetime | None:
    """Windows wait until they are listed, and up to the deadline for their unfinished traces."""
    listed = slices.listed_range(db)
    if listed is None:
        return None
    unfinished = traces.oldest_pending(db, found_since=now - settings.deadline)
    read = feedback_series.read_until(db) or now
    imported = read if read >= now - settings.deadline else now
    return min(now, listed[1], unfinished or now, imported)


def _advance(
    ledger: Ledger,
    subject: Subject,
    scale: Scale,
    unit: Unit,
    settings: DriftSettings,
    this: _Round,
) -> set[str]:
    """Gives the ids of the subject's open alerts."""
    key = _memory_key(subject, settings)
    with ledger.reading() as db:
        if (stored := state.get(db, key)) and not this.has_acts:
            memory = _MEMORY.validate_python(stored)
            if memory.has_seen(this.until) and not _predates(memory, this.first_bucket):
                return {incident.alert.id for incident in memory.incidents}
        # Across an upgrade the watch goes on: it keeps its incidents and borrows its baseline.
        earlier = instruments.earlier_ids(db, subject.instrument)
        line = [subject, *(subject._replace(instrument=one) for one in earlier)]
        remembered = (state.get(db, _memory_key(one, settings)) for one in line)
        memory = _MEMORY.validate_python(next(filter(None, remembered), {}))
        if _predates(memory, this.first_bucket) or memory.seen_until is None:
            memory = DetectorState(first_bucket=this.first_bucket)
            # Many scores never apply to an application, and this runs every few seconds.
            since = this.until - settings.baseline if this.previous == this.until else EPOCH
            if not any(_has_values(db, one, since, this.until) for one in line):
                return set()
        own = {incident.alert.id for incident in memory.incidents}
        accepted = {alert.id for alert in this.open_alerts if alert.accepted_by} & own
        resolved = {alert.id for alert in this.open_alerts if alert.resolved_by} & own
        if not (accepted or resolved) and memory.has_seen(this.until):
            return own
        start = earliest_needed(memory, settings) or EPOCH
        windows = [_windows(db, one, settings, start, this.until) for one in line]
        history = History(dict(ChainMap(*windows)), scale, settings)
    if not history.starts:
        return own
    for incident in memory.incidents if windows[0] else ():
        incident.alert = incident.alert.model_copy(update={"instrument": subject.instrument})
    watch = DriftDetector(subject, history, settings, this.sharing, memory, unit)
    watch.accept(accepted)
    watch.resolve(resolved)
    seen_bands: list[tuple[Subject, Band]] = []
    changed: dict[str, tuple[Alert, datetime]] = {}
    due = history.between(memory.seen_until or EPOCH, this.until)
    for window in due:
        seen = watch.see(window)
        seen_bands += [(subject, seen.band)] if seen.band else []
        changed |= {notice.alert.id: (notice.alert, window) for notice in seen.notices}
    memory.seen_until = max(memory.seen_until or EPOCH, this.until)
    still_open = {incident.alert.id: incident.alert for incident in memory.incidents}
    with ledger.writing() as db:

        def is_live(window: datetime) -> bool:
            end = window + settings.window
            is_new = this.previous is not None and end > this.previous
            return is_new and (
                traces.count_between(db, window, end, only_live=True) > 0
                or feedback.has_live(db, subject.name, window, end)
            )

        told = alert_news.told(db, [*changed, *still_open])
        for alert, window in changed.values():
            alert_news.save(db, alert, news=alert.id in told or is_live(window))
        # An incident that a backfill found is news once live traffic shows it too.
        goes_on = bool(due and still_open) and is_live(due[-1])
        for alert in still_open.values():
            alert_news.save(db, alert, news=goes_on and alert.id not in told)
        bands.store(db, seen_bands)
        state.put(db, key, _MEMORY.dump_python(memory, mode="json"))
    return set(still_open)


def _memory_key(subject: Subject, settings: DriftSettings) -> str:
    return f"watch:{digest(subject, settings.window.total_seconds())}"


def _predates(memory: DetectorState, first_bucket: datetime) -> bool:
    """Whether a backfill has added earlier history, and starting again would lose nothing."""
    is_earlier = memory.first_bucket is not None and first_bucket < memory.first_bucket
    return is_earlier and not (memory.incidents or memory.accepted_at or memory.left_out)


def _has_values(db: Connection, subject: Subject, since: datetime, until: datetime) -> bool:
    sums = rollups.by_segment(db, (subject.name, subject.instrument), since, until, [""])
    return any(one.count or (subject.kind == "unscored" and one.undecided) for one in sums.values())


def _windows(
    db: Connection, subject: Subject, settings: DriftSettings, start: datetime, end: datetime
) -> dict[datetime, Window]:
    cells = rollups.windows(
        db,
        start,
        end,
        settings.window,
        segment_keys=("", *settings.counted_segments),
        series=(subject.name, subject.instrument),
    )
    windows: defaultdict[datetime, dict[Segment, Tally]] = defaultdict(dict)
    for cell, tally in cells.items():
        watched = (
            _decided_share(tally) if subject.kind == "unscored" else as_rate(subject.name, tally)
        )
        if watched.count and watched.weight and cell.segment[1] != rollups.OTHER:
            windows[cell.bucket][cell.segment] = watched
    return {start: window for start, window in windows.items() if ALL_TRAFFIC in window}


def _decided_share(tally: Tally) -> Tally:
    tried, decided = tally.count + tally.undecided, tally.count
    return Tally(tried, tally.undecided, tried, tried, decided, decided)
