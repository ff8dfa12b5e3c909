"""Traces that people have labelled, for calibrating a judge."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, select

from shadowscore.ledger.offline import trials
from shadowscore.ledger.queue import traces
from shadowscore.ledger.review import labels, outdated, verdicts
from shadowscore.ledger.schema.review import review_items
from shadowscore.ledger.scores import results
from shadowscore.ledger.sql import chunks
from shadowscore.scorer.calibration.ratings import Rated, Rating
from shadowscore.scorer.case import Case
from shadowscore.scorer.result import Result
from shadowscore.scorer.review.answers import OVERALL, Answer
from shadowscore.scorer.review.labels import HumanVerdict, latest, verdicts_of
from shadowscore.scorer.segments import segments_of


def judged_and_labelled(
    db: Connection,
    name: str,
    instruments: Sequence[str],
    by: Sequence[str],
    *,
    or_overall: bool = False,
) -> Iterator[tuple[Rated, Case | None, Result]]:
    """Each with its result from the first of the instruments that gave one.

    A disagreement counts as no label until it is adjudicated. With `or_overall`, a trace without
    a label on this score counts with its overall one.
    """
    own = verdicts.named(db, name)
    settled = (verdicts.named(db, OVERALL) if or_overall else {}) | own
    drawn = set(db.scalars(select(review_items.c.trace_key).where(review_items.c.audit)))
    for keys in chunks(sorted(settled)):
        records, cases = traces.by_keys(db, keys), traces.stored_cases(db, keys)
        scored = results.of_traces(db, keys, name)
        given = labels.of_traces(db, keys, None if or_overall else name)
        tried = trials.results_of(db, keys)
        for key in keys:
            every = (*tried[key], *scored[key])
            by_instrument = {one.instrument: one for one in every if one.name == name}
            found = (by_instrument[one] for one in instruments if one in by_instrument)
            verdict: HumanVerdict | None = settled[key]
            if records[key].unit == "session":
                given[key] = outdated.since_change(db, key, given[key])
                on = name if key in own else OVERALL
                verdict = next((one for one in verdicts_of(given[key]) if one.name == on), None)
            if verdict and (result := next(found, None)):
                raters = [_rating(one.answer) for one in latest(given[key]) if one.name == name]
                case = cases.get(key)
                raters = raters if key in own else [_rating(verdict.answer)]
                known = dict(records[key].segments)
                known |= (
                    segments_of(case, [*by, *(f"metadata.{one}" for one in by)]) if case else ()
                )
                rated = Rated(
                    id=records[key].trace_id,
                    humans=tuple(one for one in raters if one is not None),
                    decided=_rating(verdict.answer) if verdict.standing == "adjudicated" else None,
                    disputed=verdict.standing == "disputed",
                    blind=verdict.blind,
                    random=key in drawn,
                    simulated=verdict.simulated,
                    group=records[key].session_id or (case.session_id if case else None),
                    slices={
                        one: value
                        for one in by
                        if (value := known.get(one) or known.get(f"metadata.{one}"))
                    },
                )
                yield rated, case, result


def _rating(answer: Answer) -> Rating | None:
    """A bare pass or fail on a graded score is no grade."""
    return None if answer.value is None else answer.label or answer.value
