"""What a detector carries from one window to the next. The ledger stores it: add only defaults."""

from dataclasses import dataclass, field
from datetime import datetime

from shadowscore.scorer.alerts import Alert

_REMEMBERED_INCIDENTS = 20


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


@dataclass(slots=True)
class CusumState:
    """Watches all traffic or, while a segment has an incident, the rest of it."""

    sums: dict[str, dict[str, list[tuple[float, datetime]]]] = field(default_factory=dict)
    """By segment key and value, for each drop size: the CUSUM, and when it last left 0."""
    pooled_since: datetime | None = None
    incident: Incident | None = None


@dataclass(slots=True)
class DetectorState:
    seen_until: datetime | None = None
    first_bucket: datetime | None = None
    """The ledger's earliest results when this memory began."""
    accepted_at: datetime | None = None
    """The baseline starts no earlier."""
    left_out: list[tuple[datetime, datetime]] = field(default_factory=list)
    """Past incidents."""
    lookouts: list[CusumState] = field(default_factory=lambda: [CusumState()])

    @property
    def incidents(self) -> list[Incident]:
        return [cusum.incident for cusum in self.lookouts if cusum.incident]

    def has_seen(self, until: datetime) -> bool:
        return self.seen_until is not None and self.seen_until >= until

    def leave_out(self, start: datetime, end: datetime) -> None:
        while self.left_out and self.left_out[-1][1] >= start:
            start = min(start, self.left_out.pop()[0])
        self.left_out = [*self.left_out[-_REMEMBERED_INCIDENTS:], (start, end)]
