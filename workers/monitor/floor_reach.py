"""For `doctor`: whether any of the traffic seen so far could have made a floor fire."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from sqlalchemy import Connection

from shadowscore.ledger.scores import rollups
from shadowscore.scorer.case import Case
from shadowscore.scorer.drift.wording import segment_text
from shadowscore.scorer.evaluator import Evaluator
from shadowscore.scorer.floors.settings import Floor
from shadowscore.scorer.result import Status
from shadowscore.scorer.sampling import TraceHead
from shadowscore.scorer.segments import CLASS_PREFIX, segments_of, value_text
from shadowscore.scorer.suite import EvaluatorSuite, Instrument
from shadowscore.scorer.tally import ALL_TRAFFIC, Tally
from shadowscore.scorer.times import END_OF_TIME
from shadowscore.scorer.wording import counted
from shadowscore.workers.monitor.mean_floors import history_start
from shadowscore.workers.validation import nearest

_MOST_NAMED = 5
_LISTED_KEYS = ("name", "environment", "release")


@dataclass(frozen=True, slots=True)
class FloorReach:
    suite: EvaluatorSuite
    heads: Sequence[TraceHead]
    cases: Sequence[Case]
    """Those of the preview."""

    def warning(self, db: Connection | None, floor: Floor) -> str | None:
        """Blocks, as it runs the floor's check on the preview."""
        name = floor.score.partition(".")[0]
        own = next((one for one in self.suite.instruments if one.name == name), None)
        is_of_traces = own.target.on == "trace" if own else name == "trace"
        if floor.segment != ALL_TRAFFIC and (said := self._no_segment(db, floor, is_of_traces)):
            return said
        return self._no_verdict(db, floor, own) if own else None

    def _no_segment(self, db: Connection | None, floor: Floor, is_of_traces: bool) -> str | None:
        (key, wanted), values, has_traffic = floor.segment, set[str](), False
        if db is not None and (start := history_start(db)):
            values = {v for k, v in rollups.segments_seen(db, start, END_OF_TIME) if k == key}
            # A classifier that has not run yet has no classes to compare with.
            has_traffic = bool(values) or not key.startswith(CLASS_PREFIX)
        if not key.startswith(CLASS_PREFIX):
            values |= {value for case in self.cases for _, value in segments_of(case, [key])}
            if key == "tag":
                values |= {value_text(tag) for head in self.heads for tag in head.tags}
            elif key in _LISTED_KEYS:
                values |= {value_text(getattr(head, key)) for head in self.heads} - {""}
            has_traffic |= is_of_traces and bool(self.cases)
        if wanted in values or not has_traffic:
            return None
        exact = " A segment is one exact value, not a pattern." if set("*?[") & set(wanted) else ""
        return (
            f"Warning: none of the traffic seen is in {segment_text(floor.segment)}, so this floor "
            f"may never fire.{exact}{_instead(wanted, values, f'values of {key}')}"
        )

    def _no_verdict(
        self, db: Connection | None, floor: Floor, own: Instrument[Evaluator]
    ) -> str | None:
        stored = Tally()
        if db is not None and (start := history_start(db)):
            series, keys = (floor.score, own.id), floor.segment[:1]
            tallies = rollups.by_segment(db, series, start, END_OF_TIME, keys)
            stored = tallies.get(floor.segment, stored)
        if stored.count:
            return None
        cases = [
            case
            for case in self.cases
            if own.target.on == "trace" and own in self.suite.checks
            if floor.segment in (ALL_TRAFFIC, *segments_of(case, floor.segment[:1]))
        ]
        others = {one.id for one in self.suite.checks} - {own.id}
        checked = self.suite.check_all([(case, others) for case in cases])
        tried = [one for _, found in checked for one in found if one.name == floor.score]
        count = max(stored.not_applicable + stored.missing_input, len(tried))
        if not count or any(one.status is Status.SCORED for one in tried):
            return None
        reasons = Counter(one.reason.rstrip(".") for one in tried if one.reason)
        why = f": {reasons.most_common(1)[0][0]}" if reasons else ""
        return (
            f"Warning: it has no verdict on any of {counted(count, own.target.on)}{why}. "
            f"So this floor may never fire.{self._other_tools(own.evaluator)}"
        )

    def _other_tools(self, evaluator: Evaluator) -> str:
        given = getattr(evaluator, "tools", None) or getattr(evaluator, "tool", None)
        wanted = sorted(map(str, given)) if isinstance(given, frozenset) else [given]
        called = {call.name for case in self.cases for call in case.tool_calls}
        unknown = [one for one in wanted if isinstance(one, str) and one not in called]
        close = next(filter(None, (nearest(one, called) for one in unknown)), "")
        return close or (_instead(unknown[0], called, "tools") if unknown else "")


def _instead(wanted: str, seen: Collection[str], what: str) -> str:
    by_lower = {one.lower(): one for one in seen}
    if close := get_close_matches(wanted.lower(), by_lower, n=1, cutoff=0.5):
        return f" Did you mean `{by_lower[close[0]]}`?"
    more = ", and more" if len(seen) > _MOST_NAMED else ""
    return f" The {what} seen are: {', '.join(sorted(seen)[:_MOST_NAMED]) or 'none'}{more}."
