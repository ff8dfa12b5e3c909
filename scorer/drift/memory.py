"""What a detector carries from one window to the next. The ledger stores it: add only defaults."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.drift.baseline import Fit
from shadowscore.scorer.drift.weekends import Weekend
from shadowscore.scorer.tally import Segment
from shadowscore.scorer.times import EPOCH

_REMEMBERED_INCIDENTS, _REMEMBERED_ACCEPTANCES = 20, 5


@dataclass(slots=True)
class Incident:
    alert: Alert
    confirmed: bool = False
    """Evidence has accumulated, so its windows never join the baseline."""
    recovery: float = 0
    """Accumulated evidence that the level is back."""
    missed: float = 0
    """How many results its segment should have had since it last had one."""
    told_drop: float = 0
    """The size of the drop at the last news."""
    drop: float | None = None
    """Its size now, with each person counted once."""
    within: tuple[Segment, ...] = ()
    """For an alert on all traffic: the several segments in which the drop lies."""


@dataclass(slots=True)
class CusumState:
    """Watches all traffic or, while a segment has an incident, the rest of it."""

    sums: dict[str, dict[str, list[tuple[float, datetime]]]] = field(default_factory=dict)
    """By segment key and value, for each drop size: the CUSUM, and when it last left 0."""
    pooled_since: datetime | None = None
    incident: Incident | None = None


@dataclass(frozen=True, slots=True)
class Acceptance:
    """A level that a person made the baseline, with what it takes to undo that."""

    alert_id: str
    since: datetime
    at: datetime
    best: Fit | None


@dataclass(slots=True)
class DetectorState:
    seen_until: datetime | None = None
    first_bucket: datetime | None = None
    """The ledger's earliest results when this memory began."""
    accepted_at: datetime | None = None
    """The baseline starts no earlier. Unlike `acceptances`, it cannot be undone."""
    acceptances: list[Acceptance] = field(default_factory=list)
    left_out: list[tuple[datetime, datetime]] = field(default_factory=list)
    """Past incidents."""
    lookouts: list[CusumState] = field(default_factory=lambda: [CusumState()])
    decline: CusumState = field(default_factory=CusumState)
    """Holds the incident of a slow decline, beside which a sudden drop must still be seen."""
    best: Fit | None = None
    """The best baseline that was firmly established."""
    weekend: Weekend | None = None
    weekend_day: datetime | None = None
    """The day on which `weekend` and `is_thin` were last worked out. Until then, more is read."""
    is_thin: bool = True

    @property
    def cusums(self) -> list[CusumState]:
        return [*self.lookouts, self.decline]

    @property
    def incidents(self) -> list[Incident]:
        return [cusum.incident for cusum in self.cusums if cusum.incident]

    def accepted_since(self, as_of: datetime | None = None) -> datetime:
        """Where baselines start. An alert keeps the one that it had when it was raised."""
        earlier = (one.since for one in self.acceptances if as_of is None or one.at < as_of)
        return max([self.accepted_at or EPOCH, *earlier])

    def accept(self, alert_ids: Collection[str]) -> None:
        """Make the level since those alerts began the baseline."""
        for incident in self._close(alert_ids):
            alert = incident.alert
            at = self.seen_until or alert.raised_at
            self.acceptances.append(Acceptance(alert.id, alert.since, at, self.best))
            self.best = self.best if self.decline.incident else None
        while len(self.acceptances) > _REMEMBERED_ACCEPTANCES:
            self.accepted_at = max(self.accepted_at or EPOCH, self.acceptances.pop(0).since)

    def undo(self, alert_ids: Collection[str]) -> None:
        """Bring back the baseline from before those alerts were accepted."""
        for one in [one for one in self.acceptances if one.alert_id in alert_ids]:
            self.acceptances.remove(one)
            self.leave_out(one.since, self.seen_until or one.at)
            self.best = one.best

    def resolve(self, alert_ids: Collection[str]) -> None:
        """End those incidents and keep the baseline. Only new evidence raises the next."""
        for incident in self._close(alert_ids):
            if incident.confirmed and self.seen_until:
                self.leave_out(incident.alert.since, self.seen_until)

    def _close(self, alert_ids: Collection[str]) -> Iterator[Incident]:
        for cusum in self.cusums:
            if (incident := cusum.incident) and incident.alert.id in alert_ids:
                cusum.incident, cusum.sums = None, {}
                yield incident

    def has_seen(self, until: datetime) -> bool:
        return self.seen_until is not None and self.seen_until >= until

    def leave_out(self, start: datetime, end: datetime) -> None:
        while self.left_out and self.left_out[-1][1] >= start:
            start = min(start, self.left_out.pop()[0])
        self.left_out = [*self.left_out[-_REMEMBERED_INCIDENTS:], (start, end)]
