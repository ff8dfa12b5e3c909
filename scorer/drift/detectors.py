"""Which detector watches a subject, and what one tells the others."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from shadowscore.scorer.drift.absence import AbsenceDetector
from shadowscore.scorer.drift.history import History
from shadowscore.scorer.drift.memory import DetectorState
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.subject import Subject
from shadowscore.scorer.drift.watch import DriftDetector, WindowOutcome
from shadowscore.scorer.units import Unit

_ORDER = ("not_applicable", "unscored", "score_drop", "review_load")


class Detectors:
    """Run the subjects in `order`, so that missing results are known before they look healthy."""

    def __init__(self, subjects: Iterable[Subject], settings: DriftSettings) -> None:
        self.order = sorted(subjects, key=lambda one: (_ORDER.index(one.kind), one))
        self._settings = settings
        self._sharing = sharing(self.order)
        self._blind: dict[datetime, set[str]] = {}

    def run(
        self, subject: Subject, history: History, memory: DetectorState, unit: Unit = "trace"
    ) -> Iterator[tuple[datetime, WindowOutcome]]:
        """Over the windows of the history that the memory has not seen."""
        detector: AbsenceDetector | DriftDetector = (
            AbsenceDetector(subject, history, self._settings, memory, unit)
            if subject.kind == "not_applicable"
            else DriftDetector(subject, history, self._settings, self._sharing, memory, unit)
        )
        for start in history.starts:
            if memory.seen_until and start < memory.seen_until:
                continue
            blind = self._blind.get(start, set())
            # Any score that goes missing takes its flags with it.
            is_blind = subject.name in blind or bool(blind and subject.kind == "review_load")
            if isinstance(detector, DriftDetector):
                seen = detector.see(start, is_blind=is_blind)
            else:
                seen = detector.see(start)
            if seen.is_blind:
                self._blind.setdefault(start, set()).add(subject.name)
            yield start, seen


def sharing(subjects: Iterable[Subject]) -> int:
    """How many of them can page by chance, and so share the false-alarm budget."""
    return max(1, sum(one.kind in ("score_drop", "unscored") for one in subjects))
