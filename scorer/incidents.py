"""Which alerts share an incident, and so a page. The ledger and a replay use the same rule."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from shadowscore.scorer.alerts import Alert, Notice
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.tally import ALL_TRAFFIC

# In windows. A start is only an estimate, and a small drop takes long to confirm.
_NEAR, _FAR, _OLD = 3, 12, 24


@dataclass(frozen=True, slots=True)
class Incident:
    id: str
    members: tuple[Alert, ...]
    answered_at: datetime | None = None
    """When someone first acknowledged or snoozed a member."""
    paged_at: datetime | None = None
    """By default, when its first member turned critical."""

    @property
    def ranked(self) -> list[Alert]:
        """The one that explains most comes first."""
        return sorted(self.members, key=lambda one: (bool(one.resolved_at), rank_by_harm(one)))

    @property
    def lead(self) -> Alert:
        return self.ranked[0]

    @property
    def resolved_at(self) -> datetime | None:
        ends = [one.resolved_at for one in self.members if one.resolved_at]
        return max(ends) if len(ends) == len(self.members) else None

    @property
    def criticals(self) -> list[Alert]:
        return [one for one in self.members if one.severity == "critical"]


def grouped(alerts: Iterable[Alert]) -> list[Incident]:
    """Alerts that have their `incident`, in the order in which the incidents first appear."""
    members: defaultdict[str, list[Alert]] = defaultdict(list)
    for alert in alerts:
        members[alert.incident or alert.id].append(alert)
    return [Incident(key, tuple(found)) for key, found in members.items()]


def incident_for(
    alert: Alert, incidents: Sequence[Incident], window: timedelta, at: datetime
) -> str:
    """The id of the incident that the alert belongs in at that time, which may be a new one.

    Ask when it is raised, and again when it turns critical: a warning's start and segment are
    guesses, which the evidence for a page corrects.
    """
    own, fitting = None, []
    for incident in incidents:
        others = tuple(one for one in incident.members if one.id != alert.id)
        if others != incident.members and not others:
            own = incident.id
        rest = replace(incident, members=others)
        if others and _takes(rest, alert, window, at):
            fitting.append(rest)
    # An incident that has paged comes first, so that nobody is paged twice.
    fitting.sort(key=lambda one: (not one.criticals, one.id != alert.incident))
    if fitting and (fitting[0].criticals or not own):
        return fitting[0].id
    # The incident that it leaves may be named after it.
    return own or (digest(alert.id, at.isoformat(), length=8) if alert.incident else alert.id)


def replayed(notices: Iterable[Notice], window: timedelta) -> dict[str, str]:
    """Each alert's incident, by the alert's id. The notices come in the order of time."""
    current: dict[str, Alert] = {}
    found: dict[str, str] = {}
    for notice in notices:
        alert = notice.alert.model_copy(update={"incident": found.get(notice.alert.id)})
        current[alert.id] = alert
        if notice.change in ("raised", "escalated"):
            placed = grouped(one for one in current.values() if one.incident)
            found[alert.id] = incident_for(alert, placed, window, alert.found_at)
            current[alert.id] = alert.model_copy(update={"incident": found[alert.id]})
    return found


def _takes(incident: Incident, alert: Alert, window: timedelta, at: datetime) -> bool:
    # Whoever answered cannot have meant trouble that had not yet begun.
    began = (alert.until or alert.since) if alert.floor == 1 else alert.since
    if incident.answered_at and began > incident.answered_at:
        return False
    if incident.resolved_at and incident.resolved_at < alert.raised_at:
        return False
    core = incident.criticals or incident.members
    first = min(core, key=lambda one: one.found_at)
    # Held to the first, and to every segment, so that no member is a bridge between two troubles.
    return (
        alert.is_about_traffic
        and first.is_about_traffic
        and (not incident.criticals or at - (incident.paged_at or first.found_at) <= _OLD * window)
        and _began_together(first, alert, window)
        and all(_share_traffic(one, alert) for one in core)
    )


def _began_together(one: Alert, other: Alert, window: timedelta) -> bool:
    earlier, later = sorted((one, other), key=lambda alert: alert.since)
    gap = later.since - earlier.since
    if one.floor == other.floor == 1:
        # These starts are no estimates, but the times of failures.
        return gap <= window
    is_uncertain = earlier.floor != 1 and not earlier.gradual and later.since < earlier.found_at
    return gap <= (_FAR if is_uncertain else _NEAR) * window


def _share_traffic(one: Alert, other: Alert) -> bool:
    if one.segment == other.segment:
        return True
    # A detector raises a second alert on its score only for what the first does not explain.
    if (one.kind, one.name) == (other.kind, other.name) and one.kind != "floor":
        return False
    if one.segment[0] == other.segment[0]:
        return False
    return (
        ALL_TRAFFIC in (one.segment, other.segment)
        or one.segment in other.appeared
        or other.segment in one.appeared
    )


def rank_by_harm(alert: Alert) -> tuple[bool, bool, float, str]:
    is_warning = alert.severity == "warning"
    return is_warning, alert.kind == "review_load", -_harm(alert), alert.name or ""


def _harm(alert: Alert) -> float:
    """How many more results went wrong than usual. A number beyond 1 counts by its share."""
    usual = alert.baseline if alert.floor is None else alert.floor
    if usual is None or alert.value is None:
        return alert.count or 0
    return (alert.count or 0) * abs(usual - alert.value) / max(1, abs(usual), abs(alert.value))
