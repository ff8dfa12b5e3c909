"""A detector's incidents: raising one, keeping its figures up to date, and ending it."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from shadowscore.scorer.alerts import Alert, AlertChange, AlertKind, Notice, Severity
from shadowscore.scorer.drift import wording
from shadowscore.scorer.drift.baseline import Baseline
from shadowscore.scorer.drift.causes import (
    Cause,
    cause_of,
    fallen_together,
    heaviest_user,
    newcomers,
)
from shadowscore.scorer.drift.history import History
from shadowscore.scorer.drift.memory import CusumState, DetectorState, Incident
from shadowscore.scorer.drift.settings import VERSION_KEYS, DriftSettings
from shadowscore.scorer.drift.subject import Subject
from shadowscore.scorer.drift.windows import FEWEST_RESULTS, Window
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment
from shadowscore.scorer.units import Unit

_RECOVERED = 6
# As in DROP_SIZES.
_SMALLEST_DROP, _SMALLEST_SLIDE = 0.12, 0.08
_GONE_AFTER_RESULTS = 10
_TURNED_OUT = {
    True: "It turned out that traffic had moved, and nothing got worse.",
    False: "It turned out to be a real drop, which has an alert of its own.",
}


class View(NamedTuple):
    history: History
    baseline: Baseline


@dataclass(frozen=True, slots=True)
class Moment:
    """One CUSUM's view of one window."""

    cusum: CusumState
    results: View
    """For warnings and figures, which must agree with the charts."""
    people: View
    """With each person counted once: for all that pages, or ends a page."""
    start: datetime
    end: datetime
    notices: list[Notice]
    is_blind: bool


@dataclass(frozen=True, slots=True)
class Incidents:
    subject: Subject
    history: History
    settings: DriftSettings
    memory: DetectorState
    unit: Unit

    def watched(self, window: Window) -> Window:
        keys = ("", *self.settings.segments)
        return {segment: window[segment] for segment in window if segment[0] in keys}

    def raise_(
        self, now: Moment, since: datetime, cause: Cause, *, confirmed: bool, gradual: bool = False
    ) -> None:
        """Or escalate the open one, or bring it up to date."""
        is_mix_shift = cause.is_mix_shift and self.subject.kind == "score_drop"
        kind: AlertKind = "mix_shift" if is_mix_shift else self.subject.kind
        pages = confirmed and kind in ("score_drop", "unscored") and not cause.is_mix_shift
        severity: Severity = "critical" if pages else "warning"
        incident = now.cusum.incident
        if incident and incident.alert.kind != kind:
            if not confirmed:
                return
            now.notices.append(ended(incident, now.end, _TURNED_OUT[is_mix_shift]))
            incident = None
        change: AlertChange | None = None
        if incident is None:
            what = (self.subject, kind, cause.segment, now.end.isoformat())
            alert = Alert(
                id=digest(*what, *["gradual"] * gradual, length=8),
                kind=kind,
                severity=severity,
                name=self.subject.name,
                instrument=self.subject.instrument,
                summary="",
                raised_at=now.end,
                since=since,
                gradual=gradual,
            )
            incident = now.cusum.incident = Incident(alert)
            change = "raised"
        elif severity != incident.alert.severity:
            update = {"severity": severity, "escalated_at": now.end}
            incident.alert, change = incident.alert.model_copy(update=update), "escalated"
        incident.confirmed = confirmed
        found = {"since": since, "segment": cause.segment}
        incident.alert = incident.alert.model_copy(update=found)
        incident.told_drop = self._measure(now, incident)
        if change:
            now.notices.append(Notice(change=change, alert=incident.alert))

    def _measure(self, now: Moment, incident: Incident) -> float:
        """Bring the alert's figures up to date, and give the size of the drop."""
        alert, (history, baseline) = incident.alert, now.results
        segment, times = _measured_in(alert), (alert.since, now.end)
        results, offset = history.measured(*times, segment)
        usual, value = baseline.mean(segment) + offset, results.mean or 0
        is_share_of_bad = self.subject.kind != "score_drop"
        whole = View(self.history, baseline)
        figures = {
            "baseline": 1 - usual if is_share_of_bad else usual,
            "value": 1 - value if is_share_of_bad else value,
            "count": results.count,
            "until": now.end,
            "appeared": () if alert.gradual else newcomers(*whole, *times, self.settings),
        }
        alert = alert.model_copy(update=figures)
        text = wording.summary(alert, history.scale, self.unit, best_until=baseline.fit.end)
        if incident.confirmed and alert.segment == ALL_TRAFFIC:
            counted = self.watched(now.people.history.summed(*times))
            incident.within = fallen_together(counted, now.people.baseline)
            parts = {one: history.measured(*times, one)[0] for one in incident.within}
            text += wording.places(parts, alert, history.scale, self.unit)
        user = heaviest_user(history, segment, *times, usual)
        if user and user.explains(results, usual):
            text += " " + wording.user_share(user, results, alert, history.scale, self.unit)
        incident.alert = alert.model_copy(update={"summary": text})
        people, offset = now.people.history.measured(*times, segment)
        incident.drop = now.people.baseline.mean(segment) + offset - (people.mean or 0)
        return incident.drop

    def follow(self, now: Moment, incident: Incident) -> None:
        alert, (history, baseline) = incident.alert, now.people
        segment, window = _measured_in(alert), history.window(now.start)
        if segment not in window:
            self._note_absence(now, incident)
            return
        if now.is_blind:
            return
        level = baseline.level(segment) or baseline.overall
        # An incident is raised on its worst stretch, so its first figures overstate the drop.
        measured = incident.drop or abs((alert.baseline or 0) - (alert.value or 0))
        count = alert.count or 0
        dropped = level.mean - measured * 0.6 * count / (count + FEWEST_RESULTS)
        # Against a drop too small to find, a recovery could not be found either.
        dropped = min(
            dropped, level.mean_after(_SMALLEST_SLIDE if alert.gradual else _SMALLEST_DROP)
        )
        # Where the weekend's usual level is as low as the incident's, a weekend shows no recovery.
        usually_lower_by = history.offset(alert.since, segment) - history.offset(now.start, segment)
        if usually_lower_by > measured / 2:
            return
        against = level.evidence_for(dropped, window[segment]) if level.can_fall else 0
        incident.missed, incident.recovery = 0, max(0, incident.recovery - against)
        if incident.recovery >= _RECOVERED:
            self.resolve(now, incident, "It is back at its baseline.")
        # Windows that look healthy would water down the figures of the incident.
        elif not incident.recovery:
            if alert.segment == ALL_TRAFFIC:
                watched = self.watched(history.summed(alert.since, now.end))
                found = cause_of(watched, baseline, watched).segment
                incident.alert = alert.model_copy(update={"segment": found})
            known = {alert.segment, *incident.within}
            drop = self._measure(now, incident)
            has_spread = not {incident.alert.segment, *incident.within} <= known
            if has_spread or drop > 1.5 * incident.told_drop:
                incident.told_drop = drop
                now.notices.append(Notice(change="updated", alert=incident.alert))

    def _note_absence(self, now: Moment, incident: Incident) -> None:
        """A release that was rolled back never recovers: it stops appearing."""
        alert, history = incident.alert, now.results.history
        until = alert.until or alert.since
        share = (alert.count or 0) / history.measured(alert.since, until, ALL_TRAFFIC)[0].count
        incident.missed += share * history.windows[now.start][ALL_TRAFFIC].count
        is_withdrawn = alert.segment[0] in VERSION_KEYS and incident.missed >= _GONE_AFTER_RESULTS
        if is_withdrawn or now.end - until >= self.settings.baseline:
            self.resolve(now, incident, f"{wording.segment_text(alert.segment)} has no traffic.")

    def resolve(self, now: Moment, incident: Incident, why: str) -> None:
        now.notices.append(ended(incident, now.end, why[0].upper() + why[1:]))
        now.cusum.incident = None
        if incident.confirmed:
            now.cusum.sums = {}
            self.memory.leave_out(incident.alert.since, now.end)


def ended(incident: Incident, at: datetime, why: str) -> Notice:
    alert = incident.alert.model_copy(update={"resolved_at": at, "resolution": why})
    return Notice(change="resolved", alert=alert)


def _measured_in(alert: Alert) -> Segment:
    return ALL_TRAFFIC if alert.kind == "mix_shift" else alert.segment
