"""A score that stops applying. Its chart just ends, and no other detector has anything to see."""

from collections.abc import Sequence
from datetime import datetime

from shadowscore.scorer.alerts import Alert, Notice
from shadowscore.scorer.drift import wording
from shadowscore.scorer.drift.history import History, windows_to_learn
from shadowscore.scorer.drift.incidents import ended
from shadowscore.scorer.drift.memory import DetectorState, Incident
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.subject import Subject
from shadowscore.scorer.drift.watch import WindowOutcome
from shadowscore.scorer.drift.windows import FEWEST_RESULTS
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.tally import ALL_TRAFFIC, Tally
from shadowscore.scorer.units import Unit

_BASELINES_REMEMBERED = 3
# Missing results add up while the score applies less than a fifth as often as usual.
_RARER = 5
_SUSPICIOUS, _BACK, _PAGES_AT = 5, 5, 3


def applied_share(tally: Tally) -> Tally:
    """Of results, not weighted: it is the instrument that is watched, and not the application."""
    applied = tally.count + tally.undecided
    offered = applied + tally.not_applicable
    return Tally(offered, tally.not_applicable, offered, offered, applied, applied)


def decided_share(tally: Tally) -> Tally:
    """Of the results that should have had a value. Not weighted either."""
    tried, decided = tally.count + tally.undecided, tally.count
    return Tally(tried, tally.undecided, tried, tried, decided, decided)


class AbsenceDetector:
    """The history holds `applied_share`. `memory` is changed in place."""

    def __init__(
        self,
        subject: Subject,
        history: History,
        settings: DriftSettings,
        memory: DetectorState | None = None,
        unit: Unit = "trace",
    ) -> None:
        self._subject, self._history, self._settings, self._unit = subject, history, settings, unit
        self.memory = memory or DetectorState()

    def see(self, start: datetime) -> WindowOutcome:
        cusum, end = self.memory.lookouts[0], start + self._settings.window
        self.memory.seen_until = end
        now, seen = self._history.windows[start][ALL_TRAFFIC], WindowOutcome()
        missing, since = cusum.sums.pop("", {}).get("", [(0, start)])[0]
        if not (missing or cusum.incident) and now.total * _RARER >= now.count:
            return seen
        since = cusum.incident.alert.since if cusum.incident else since
        if not (usual := self._usual_share(since)):
            return seen
        if missing := _still_missing(missing, now, usual):
            cusum.sums[""] = {"": [(missing, since)]}
        if incident := cusum.incident:
            incident.recovery = max(0, incident.recovery + now.total - usual * now.count / 2)
            if incident.recovery >= _BACK:
                seen.notices.append(ended(incident, end, "It applies again."))
                cusum.incident, cusum.sums = None, {}
                self.memory.leave_out(since, end)
                return seen
        seen.is_blind = incident is not None or missing >= _SUSPICIOUS
        if missing >= FEWEST_RESULTS and not (incident and incident.recovery):
            seen.notices += self._raise(since, end, usual, missing / self._limit(since, usual))
        return seen

    def _tallies(self, starts: Sequence[datetime]) -> list[Tally]:
        return [self._history.windows[start][ALL_TRAFFIC] for start in starts]

    def _usual_share(self, since: datetime) -> float | None:
        start = since - self._settings.baseline * _BASELINES_REMEMBERED
        before = self._tallies(self._history.usable(start, since, self.memory))
        applied = sum(one.total for one in before)
        is_known = len(before) >= windows_to_learn(self._settings) and applied >= FEWEST_RESULTS
        return applied / sum(one.count for one in before) if is_known else None

    def _limit(self, since: datetime, usual: float) -> float:
        """Twice the second longest gap so far. One gap was an incident, and two are a habit."""
        start, gaps, missing = since - self._settings.baseline * _BASELINES_REMEMBERED, [0.0], 0.0
        for tally in self._tallies(self._history.between(start, since)):
            gaps += [] if missing else [0]
            missing = _still_missing(missing, tally, usual)
            gaps[-1] = max(gaps[-1], missing)
        return max(FEWEST_RESULTS, 2 * sorted([0, *gaps])[-2])

    def _raise(self, since: datetime, end: datetime, usual: float, limits: float) -> list[Notice]:
        cusum, subject = self.memory.lookouts[0], self._subject
        if limits < 1 and cusum.incident is None:
            return []
        before = cusum.incident.alert if cusum.incident else None
        alert = before or Alert(
            id=digest(subject, end.isoformat(), length=8),
            kind="not_applicable",
            severity="warning",
            name=subject.name,
            instrument=subject.instrument,
            summary="",
            raised_at=end,
            since=since,
        )
        results, _ = self._history.measured(since, end, ALL_TRAFFIC)
        update: dict[str, object] = {"baseline": usual, "value": results.mean}
        update |= {"count": results.count, "until": end}
        # A score for a small part of the traffic may only have lost that part.
        if limits >= _PAGES_AT and usual >= 0.5 and alert.severity == "warning":
            update |= {"severity": "critical", "escalated_at": end if before else None}
        alert = alert.model_copy(update=update)
        alert = alert.model_copy(update={"summary": wording.absence(alert, self._unit)})
        cusum.incident = Incident(alert, confirmed=True)
        if before and before.severity == alert.severity:
            return []
        return [Notice(change="escalated" if before else "raised", alert=alert)]


def _still_missing(missing: float, window: Tally, usual: float) -> float:
    """One window at half the usual share ends a gap, however long that was."""
    if window.total >= max(_BACK, usual * window.count / 2):
        return 0
    return max(0, missing + usual * window.count - _RARER * window.total)
