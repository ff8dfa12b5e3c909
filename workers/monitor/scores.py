"""Feeding the detectors from the ledger's rollups. Each window enters them once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Connection

from shadowscore.ledger import state
from shadowscore.ledger.alerts import alert_news, alerts, bands, notices
from shadowscore.ledger.database import Ledger
from shadowscore.ledger.feedback import scores as feedback
from shadowscore.ledger.feedback import series as feedback_series
from shadowscore.ledger.queue import slices, traces
from shadowscore.ledger.scores import instruments, rollups
from shadowscore.ledger.scores.instruments import Series
from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.drift.detectors import Detectors
from shadowscore.scorer.drift.history import earliest_needed
from shadowscore.scorer.drift.memory import DetectorState
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.subject import Subject
from shadowscore.scorer.drift.watch import WindowOutcome
from shadowscore.scorer.errors import ServiceError
from shadowscore.scorer.times import EPOCH, floor_time
from shadowscore.workers.monitor.histories import HistoryReader, has_values, watch_id

_JUDGED_UNTIL = "monitor:judged_until"
_SESSIONS_JUDGED_UNTIL = "monitor:sessions_judged_until"
_MEMORY = TypeAdapter(DetectorState)


@dataclass(frozen=True, slots=True)
class _Round:
    settings: DriftSettings
    until: datetime
    previous: datetime | None
    """Where the last round ended. Earlier windows come from a backfill or from rescoring."""
    first_bucket: datetime
    detectors: Detectors
    open_alerts: list[Alert]
    undone: set[str]

    def apply_acts(self, memory: DetectorState) -> bool:
        """Says whether people's acts on its alerts have changed the memory."""
        before = len(memory.incidents), len(memory.acceptances)
        accepted = {alert.id for alert in self.open_alerts if alert.accepted_by}
        memory.accept(accepted)
        memory.resolve({alert.id for alert in self.open_alerts if alert.resolved_at} - accepted)
        memory.undo(self.undone)
        return before != (len(memory.incidents), len(memory.acceptances))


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
        detectors, undone, rounds = Detectors(subjects, settings), alerts.undone(db), {}
        for key, end in ends.items():
            previous = (stored := state.get(db, key)) and datetime.fromisoformat(stored)
            rounds[key] = _Round(
                settings, end, previous, buckets[0], detectors, open_alerts, undone
            )
        memories = state.get_many(db, [_memory_key(one, settings) for one in subjects])
    watching, failed = set(), {}
    for subject in detectors.order:
        series, remembered = subjects[subject], memories.get(_memory_key(subject, settings))
        this = rounds[_SESSIONS_JUDGED_UNTIL if series.unit == "session" else _JUDGED_UNTIL]
        try:
            memory = _MEMORY.validate_python(remembered) if remembered else None
            watching |= _advance(ledger, subject, series, memory, this)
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


def _subjects(db: Connection) -> Iterator[tuple[Subject, Series]]:
    first_parts: dict[str, Series] = {}
    for series in sorted(instruments.all_series(db), key=lambda one: one.name):
        if series.current and series.scale.ordered:
            yield Subject.of_score(series.name, series.instrument), series
        if series.current and series.role not in ("trace", "feedback"):
            yield Subject("not_applicable", series.name, series.instrument), series
            # An evaluator's parts go unscored together, so one of them stands for all.
            first_parts.setdefault(series.instrument, series)
    for instrument, series in first_parts.items():
        yield Subject("unscored", series.name, instrument), series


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
    ledger: Ledger, subject: Subject, series: Series, memory: DetectorState | None, this: _Round
) -> set[str]:
    """Gives the ids of the subject's open alerts."""
    has_acts = memory is not None and this.apply_acts(memory)
    is_current = memory and memory.has_seen(this.until) and not _predates(memory, this.first_bucket)
    if memory and is_current and not has_acts:
        return {incident.alert.id for incident in memory.incidents}
    with ledger.reading() as db:
        # Across an upgrade the watch goes on: it keeps its incidents and borrows its baseline.
        earlier = instruments.earlier_ids(db, subject.instrument)
        line = [subject, *(subject._replace(instrument=one) for one in earlier)]
        if (memory := _memory_for(db, line, memory, this)) is None:
            return set()
        start = earliest_needed(memory, this.settings, this.until) or EPOCH
        reader = HistoryReader(series, this.settings, start, this.until)
        history, has_own = reader.read(db, line)
    for incident in memory.incidents if has_own else ():
        incident.alert = incident.alert.model_copy(update={"instrument": subject.instrument})
    outcomes = list(this.detectors.run(subject, history, memory, series.unit))
    memory.seen_until = max(memory.seen_until or EPOCH, this.until)
    with ledger.writing() as db:
        _save_alerts(db, subject, outcomes, memory, this)
        bands.store(db, [(subject, seen.band) for _, seen in outcomes if seen.band])
        reader.save(db)
        key = _memory_key(subject, this.settings)
        state.put(db, key, _MEMORY.dump_python(memory, mode="json"))
    return {incident.alert.id for incident in memory.incidents}


def _memory_for(
    db: Connection, line: Sequence[Subject], memory: DetectorState | None, this: _Round
) -> DetectorState | None:
    """Its own, an earlier instrument's or a new one. None if there is nothing to watch yet."""
    if memory is None:
        remembered = (state.get(db, _memory_key(one, this.settings)) for one in line[1:])
        memory = _MEMORY.validate_python(next(filter(None, remembered), {}))
        this.apply_acts(memory)
    if memory.seen_until and not _predates(memory, this.first_bucket):
        return memory
    # Many scores never apply to an application, and this runs every few seconds.
    since = this.until - this.settings.baseline if this.previous == this.until else EPOCH
    is_used = any(has_values(db, one, since, this.until) for one in line)
    return DetectorState(first_bucket=this.first_bucket) if is_used else None


def _save_alerts(
    db: Connection,
    subject: Subject,
    outcomes: Sequence[tuple[datetime, WindowOutcome]],
    memory: DetectorState,
    this: _Round,
) -> None:
    def is_live(window: datetime) -> bool:
        end = window + this.settings.window
        is_new = this.previous is not None and end > this.previous
        return is_new and (
            traces.count_between(db, window, end, only_live=True) > 0
            or feedback.has_live(db, subject.name, window, end)
        )

    changed = {one.alert.id: (one.alert, at) for at, seen in outcomes for one in seen.notices}
    still_open = {incident.alert.id: incident.alert for incident in memory.incidents}
    told = alert_news.told(db, [*changed, *still_open])
    for alert, window in changed.values():
        alert_news.save(db, alert, news=alert.id in told or is_live(window))
    # An incident that a backfill found is news once live traffic shows it too.
    goes_on = bool(outcomes and still_open) and is_live(outcomes[-1][0])
    for alert in still_open.values():
        alert_news.save(db, alert, news=goes_on and alert.id not in told)


def _memory_key(subject: Subject, settings: DriftSettings) -> str:
    return f"watch:{watch_id(subject, settings)}"


def _predates(memory: DetectorState, first_bucket: datetime) -> bool:
    """Whether a backfill has added earlier history, and starting again would lose nothing."""
    is_earlier = memory.first_bucket is not None and first_bucket < memory.first_bucket
    return is_earlier and not (
        memory.incidents or memory.accepted_since() > EPOCH or memory.left_out
    )
