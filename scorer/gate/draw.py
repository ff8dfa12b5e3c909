"""Which sampled traces become the cases of an eval run."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from fnmatch import fnmatchcase

from shadowscore.scorer.case import Case, Record
from shadowscore.scorer.hashing import uniform
from shadowscore.scorer.tally import Segment
from shadowscore.scorer.wording import counted

FILTER_KEYS = ("name", "environment", "release", "prompt_version", "model", "tag")


class Draw(Record):
    """The same window, filters, size and seed give the same cases. Runs store it."""

    since: datetime
    until: datetime
    size: int
    seed: int = 0
    where: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """For each key, globs of which one must match."""
    by_session: bool = False
    """Whether intervals take sessions, and not users, as independent."""
    removed: int = 0
    """Traces that came up, but whose text was erased or had expired."""
    misread: int = 0

    def priority(self, trace_id: str, weight: float) -> float:
        """For priority sampling, which takes the highest and so favours by weight."""
        return weight / (1 - uniform(f"eval:{self.seed}", trace_id))

    def admits(self, segments: Sequence[Segment], *, are_all: bool = True) -> bool:
        """Without its text, a trace is known only by some segments, and the others may match."""
        for key, globs in self.where.items():
            values = [value for own, value in segments if own == key]
            matches = any(v == glob or fnmatchcase(v, glob) for glob in globs for v in values)
            if not matches and (values or are_all):
                return False
        return True

    @property
    def window(self) -> str:
        filters = "".join(f", {key}={' or '.join(globs)}" for key, globs in self.where.items())
        return f"{self.since:%Y-%m-%dT%H:%M:%SZ} to {self.until:%Y-%m-%dT%H:%M:%SZ}{filters}"

    @property
    def left_out(self) -> str:
        return f"{self.removed:,} erased or expired, {self.misread:,} misread"

    def text(self, cases: int) -> str:
        drawn = f"Drew {counted(cases, 'trace')} from {self.window}, with seed {self.seed}"
        return f"{drawn}. Left out: {self.left_out}."


def drawn_weights(weights: Mapping[str, float], next_priority: float) -> dict[str, float]:
    """How much traffic each drawn trace stands for, given the first priority that was not drawn."""
    return {trace_id: max(weight, next_priority) for trace_id, weight in weights.items()}


def is_misread(case: Case) -> bool:
    """A turn that failed or only acted has no answer either, and leaving it out would flatter."""
    has_ended = case.error or case.outcome or case.acted_last or case.answer_media
    is_whole = case.question and (case.answer is not None or has_ended)
    return bool(not is_whole or case.doubts or {"question", "answer"} & set(case.withheld))
