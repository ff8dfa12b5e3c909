"""Follows one subject window by window, and finds the signals that make incidents."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from shadowscore.scorer.alerts import Notice
from shadowscore.scorer.drift import decline, signals
from shadowscore.scorer.drift.baseline import Baseline
from shadowscore.scorer.drift.causes import cause_of, heaviest_user
from shadowscore.scorer.drift.history import History, fit_step
from shadowscore.scorer.drift.incidents import Incidents, Moment, View
from shadowscore.scorer.drift.memory import CusumState, DetectorState, Incident
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.signals import Signal
from shadowscore.scorer.drift.subject import Band, Subject
from shadowscore.scorer.drift.windows import FEWEST_RESULTS, Window
from shadowscore.scorer.tally import ALL_TRAFFIC
from shadowscore.scorer.times import floor_time
from shadowscore.scorer.units import Unit
from shadowscore.scorer.verdict import PASSED_BY_UNIT

_MOST_INCIDENTS = 3
# However surprising, fewer failures than this wake nobody. A floor can say otherwise.
_FEWEST_FAILURES = 3.5


@dataclass(slots=True)
class WindowOutcome:
    band: Band | None = None
    """None while thin windows are being pooled."""
    notices: list[Notice] = field(default_factory=list)
    is_blind: bool = False
    """The score's verdicts are missing, so that nothing can be said to have recovered."""


class DriftDetector:
    """`subjects` is how many share the false-alarm budget. `memory` is changed in place."""

    def __init__(
        self,
        subject: Subject,
        history: History,
        settings: DriftSettings,
        subjects: int,
        memory: DetectorState | None = None,
        unit: Unit = "trace",
    ) -> None:
        self._subject, self._history, self._settings = subject, history, settings
        self._subjects = subjects
        self.memory = memory or DetectorState()
        self._incidents = Incidents(subject, history, settings, self.memory, unit)
        self._best: Baseline | None = None
        self._regroup()

    def see(self, start: datetime, *, is_blind: bool = False) -> WindowOutcome:
        """Take in the window of the history that starts then. Each comes once, in order."""
        seen, history = WindowOutcome(), self._history
        self._learn_the_week(start)
        for cusum in list(self.memory.lookouts):
            if start in history.windows:
                band = self._look(cusum, history, start, seen.notices, is_blind)
                seen.band = band if history is self._history else seen.band
            if not _is_in_one_segment(cusum):
                break
            assert cusum.incident is not None
            history = history.without(cusum.incident.alert.segment)
        self._regroup()
        self.memory.seen_until = start + self._settings.window
        is_confirmed = any(one.confirmed for one in self.memory.incidents)
        seen.is_blind = self._subject.kind == "unscored" and is_confirmed
        return seen

    def _learn_the_week(self, start: datetime) -> None:
        memory, history = self.memory, self._history
        if (day := floor_time(start, timedelta(days=1))) != memory.weekend_day:
            found = history.by_person.find_weekend(day)
            best = None if memory.weekend or memory.decline.incident else self._best_level()
            if found and best and decline.is_inflated(best, found):
                memory.best = None
            memory.weekend, memory.weekend_day, memory.is_thin = found, day, history.is_thin(day)
        history.use(memory.weekend)

    def _regroup(self) -> None:
        """Behind the last incident in a segment, one more CUSUM watches the rest."""
        lookouts = self.memory.lookouts
        busy = [one for one in lookouts if one.incident]
        if not busy:
            del lookouts[1:]
        elif _is_in_one_segment(busy[-1]) and len(busy) < _MOST_INCIDENTS:
            lookouts[:] = [*busy, CusumState() if lookouts[-1].incident else lookouts[-1]]
        else:
            lookouts[:] = busy

    def _look(
        self,
        cusum: CusumState,
        history: History,
        start: datetime,
        notices: list[Notice],
        is_blind: bool,
    ) -> Band | None:
        end = start + self._settings.window
        results = self._view(cusum, history, start)
        people = history.by_person is not history and self._view(cusum, history.by_person, start)
        if results is None:
            tally = history.windows[start][ALL_TRAFFIC]
            return Band(start, end, tally.count, tally.mean or 0)
        pooled_since, pooled = self._pool(cusum, history, start, end)
        band = None
        if pooled:
            tally, offset = history.measured(pooled_since, end, ALL_TRAFFIC)
            sigma = results.baseline.overall.sigma(pooled[ALL_TRAFFIC].effective_count)
            usual = results.baseline.mean(ALL_TRAFFIC) + offset
            band = Band(pooled_since, end, tally.count, tally.mean or 0, usual, sigma)
        # The scores that make up trace.passed alert for themselves.
        if self._subject.name not in PASSED_BY_UNIT.values():
            now = Moment(cusum, results, people or results, start, end, notices, is_blind)
            self._judge(now, pooled_since, pooled)
            if history is self._history:
                self._watch_decline(now)
        return band

    def _view(self, cusum: CusumState, history: History, start: datetime) -> View | None:
        """An incident keeps the baseline from before it began."""
        baseline = None
        if incident := cusum.incident:
            as_of = incident.alert.raised_at if incident.confirmed else None
            baseline = history.baseline(incident.alert.since, self.memory, as_of)
        baseline = baseline or history.baseline(start, self.memory)
        return View(history, baseline) if baseline else None

    def _pool(
        self, cusum: CusumState, history: History, start: datetime, end: datetime
    ) -> tuple[datetime, Window | None]:
        """A thin window waits for the next ones, up to a 28th of the baseline."""
        since = cusum.pooled_since or start
        pooled = history.summed(since, end) if since < start else history.window(start)
        is_ready = pooled[ALL_TRAFFIC].count >= FEWEST_RESULTS or (
            end - since >= self._settings.baseline / 28
        )
        cusum.pooled_since = None if is_ready else since
        return since, pooled if is_ready else None

    def _judge(self, now: Moment, pooled_since: datetime, pooled: Window | None) -> None:
        cusum, incident, watched = now.cusum, now.cusum.incident, self._incidents.watched
        if int(now.start.timestamp() / self._settings.window.total_seconds()) % 8 == 0:
            signals.forget_before(cusum, now.start - self._settings.baseline)
        limit = self._limit(now.people.baseline)
        window = watched(now.people.history.window(now.start))
        sustained = signals.accumulate(cusum, now.start, window, now.people.baseline, limit)
        if incident and incident.confirmed and not _outgrew_mix_shift(incident, sustained):
            self._incidents.follow(now, incident)
            return
        fallen = signals.two_sigma(watched(pooled), now.results.baseline) if pooled else ()
        if sustained and self._is_broad(now, sustained):
            self._confirm(now, sustained)
        elif signal := (Signal(pooled_since, fallen) if fallen else sustained):
            since = incident.alert.since if incident else signal.since
            results = watched(now.results.history.summed(since, now.end))
            cause = cause_of(results, now.results.baseline, signal.segments)
            self._incidents.raise_(now, since, cause, confirmed=False)
        elif incident and pooled and not (now.is_blind or _is_suspect(cusum, incident, limit)):
            self._incidents.resolve(now, incident, "It is back within its usual range.")

    def _limit(self, baseline: Baseline) -> float:
        windows = (baseline.fit.end - baseline.fit.start) / self._settings.window + 1
        volume, best = baseline.sums[ALL_TRAFFIC].effective_count / windows, self._best_level()
        # In a slow decline the level stays under the lagging baseline, which is no sudden drop.
        is_sliding = self.memory.decline.incident or (best and decline.has_begun(baseline, best))
        return signals.threshold(self._settings, self._subjects, volume) * (2 if is_sliding else 1)

    def _is_broad(self, now: Moment, signal: Signal) -> bool:
        """Whether it rests on more than a few failures, and on more than one user."""
        results = now.people.history.summed(signal.since, now.end)
        for segment in signal.segments:
            level, own = now.people.baseline.level(segment), results[segment]
            assert level is not None
            user = heaviest_user(now.results.history, segment, signal.since, now.end, level.mean)
            is_theirs = user and user.explains(own, level.mean, as_counted=True)
            if level.failures_in(own) >= _FEWEST_FAILURES and not is_theirs:
                return True
        return False

    def _confirm(self, now: Moment, signal: Signal) -> None:
        results = self._incidents.watched(now.people.history.summed(signal.since, now.end))
        cause = cause_of(results, now.people.baseline, signal.segments)
        best = self._best_level() if now.results.history is self._history else None
        took = (now.end - signal.since) / self._settings.baseline
        if best and decline.has_crept(cause, results, now.people.baseline, took):
            now.cusum.sums = {}
            if not self.memory.decline.incident:
                slow = self._against(best, now)
                self._incidents.raise_(slow, signal.since, cause, confirmed=True, gradual=True)
        else:
            self._incidents.raise_(now, signal.since, cause, confirmed=True)

    def _watch_decline(self, now: Moment) -> None:
        memory, best = self.memory, self._best_level()
        if best and (incident := memory.decline.incident):
            self._incidents.follow(self._against(best, now), incident)
            return
        step, earlier = fit_step(self._settings) * 4, memory.seen_until or now.start
        is_due = floor_time(now.end, step) > floor_time(earlier, step)
        if not is_due or any(one.confirmed for one in memory.incidents):
            return
        if decline.is_better(now.people.baseline, best, self._settings):
            memory.best = now.people.baseline.fit
        elif best and (week := self._week_before(now.end)):
            results = self._incidents.watched(week.sums)
            if fallen := decline.fallen(results, week, best):
                cause, slow = cause_of(results, best, fallen), self._against(best, now)
                self._incidents.raise_(slow, week.fit.start, cause, confirmed=True, gradual=True)

    def _best_level(self) -> Baseline | None:
        fit = self.memory.best
        if fit and not (self._best and self._best.fit is fit):
            self._best = Baseline(fit, self._history.scale)
        return self._best if fit else None

    def _week_before(self, end: datetime) -> Baseline | None:
        people = self._history.by_person
        starts = people.usable(end - self._settings.baseline, end, self.memory)
        is_long = starts and end - starts[0] >= self._settings.baseline / 7
        return people.fit(starts) if is_long else None

    def _against(self, best: Baseline, now: Moment) -> Moment:
        view = View(self._history.by_person, best)
        return Moment(
            self.memory.decline, view, view, now.start, now.end, now.notices, now.is_blind
        )


def _is_suspect(cusum: CusumState, incident: Incident, limit: float) -> bool:
    """Whether evidence is still building up, so that a warning does not come and go."""
    key, value = incident.alert.segment
    return any(total > limit / 2 for total, _ in cusum.sums.get(key, {}).get(value, []))


def _is_in_one_segment(cusum: CusumState) -> bool:
    incident = cusum.incident
    if incident is None or not incident.confirmed or incident.alert.kind == "mix_shift":
        return False
    return incident.alert.segment != ALL_TRAFFIC


def _outgrew_mix_shift(incident: Incident, sustained: Signal | None) -> bool:
    """Whether one of the segments between which traffic moved has now fallen itself."""
    fallen = sustained.segments if sustained else ()
    moved = incident.alert.segment[0]
    return incident.alert.kind == "mix_shift" and any(key == moved for key, _ in fallen)
