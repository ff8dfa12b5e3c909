"""Choosing a golden set: balanced over its strata, with a part kept out of everyday use."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain, zip_longest

from shadowscore.scorer.case import Case, Record
from shadowscore.scorer.hashing import digest, uniform

FORMAT = 1
SOURCES = ("synthetic", "real", "adversarial")
QUARANTINED_SHARE = 0.1
STALE_AFTER = timedelta(days=31)
THIN = 20
REVIEW_KEYS = ("reviewer_comments", "corrected_by", "source_trace_id", "source_link")
"""In a row's metadata. They can give the answer away, so a model function is not shown them."""

Stratum = tuple[str, str, str]
"""Subtype, difficulty and source."""


class GoldenMark(Record):
    """On every row of a set."""

    format: int = FORMAT
    version: int
    built_at: datetime
    quarantined: bool


@dataclass(frozen=True, slots=True)
class Candidate:
    case: Case
    stratum: Stratum
    marked: bool = False
    """Whether a set has it in quarantine already, which a person may have decided."""

    @property
    def key(self) -> str:
        """By what is asked, so that the same question under another id counts once."""
        turns = [*(turn.content for turn in self.case.history), self.case.question or self.case.id]
        return digest(
            [" ".join(text.casefold().split()) for text in turns],
            sorted(passage.text for passage in self.case.evidence),
        )

    @property
    def is_corrected(self) -> bool:
        return "corrected_by" in self.case.metadata

    @property
    def quarantined(self) -> bool:
        """By the question alone, so that no variant of a quarantined case is in everyday use."""
        asked = " ".join((self.case.question or self.case.id).casefold().split())
        return self.marked or uniform("quarantine", asked) < QUARANTINED_SHARE


def choose(
    candidates: Iterable[Candidate], earlier: Sequence[Candidate], size: int
) -> list[Candidate]:
    """Strata take turns, new rows first. What was quarantined in the earlier version stays."""
    kept = {one.key: one for one in earlier if one.quarantined}
    known = {one.key for one in earlier}
    pool = {one.key: one for one in earlier}
    for one in sorted(candidates, key=lambda one: one.is_corrected):
        # A correction outlasts another trace of the same question.
        old = pool.get(one.key)
        if old is None or one.is_corrected or not old.is_corrected or old.case.id == one.case.id:
            pool[one.key] = one
    for key, one in kept.items():
        # The same trace may have been corrected or commented on since.
        if pool[key].case.id == one.case.id:
            kept[key] = replace(pool[key], marked=True)
    strata: defaultdict[Stratum, list[tuple[str, Candidate]]] = defaultdict(list)
    for key in sorted(pool.keys() - kept.keys(), key=lambda key: (key in known, key)):
        strata[pool[key].stratum].append((key, pool[key]))
    turns = chain.from_iterable(zip_longest(*(strata[one] for one in sorted(strata))))
    # Without a limit, each refresh would add to the quarantine until it was the whole set.
    room = round(size * QUARANTINED_SHARE) - len(kept)
    for key, candidate in filter(None, turns):
        if len(kept) < size and (room > 0 or not candidate.quarantined):
            kept[key], room = candidate, room - candidate.quarantined
    return [kept[key] for key in sorted(kept)]
