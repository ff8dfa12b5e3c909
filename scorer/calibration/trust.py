"""Whether a judged score can be believed. The ledger and run files store it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, Self

from shadowscore.scorer.case import Record


class Trust(Record):
    standing: Literal["trusted", "untrusted", "suspended", "uncalibrated"] = "uncalibrated"
    reason: str = "it has not been calibrated against people's labels"
    calibrated_at: datetime | None = None
    weak_slices: tuple[str, ...] = ()
    served_models: tuple[str, ...] = ()
    """Those that answered for the calibration."""

    def suspended(self, reason: str) -> Self:
        if self.standing != "trusted":
            return self
        return self.model_copy(update={"standing": "suspended", "reason": reason})

    def given(self, answering: Iterable[str]) -> Self:
        """Trust does not pass to another model behind the same name."""
        others = sorted(set(answering) - set(self.served_models))
        return self.suspended(f"it was not calibrated with {others[0]}") if others else self

    @property
    def text(self) -> str:
        weak = f"; not in {', '.join(self.weak_slices)}" if self.weak_slices else ""
        return f"{self.standing}: {self.reason}{weak}"
