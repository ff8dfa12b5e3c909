"""What `status` shows."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from shadowscore.cli import output
from shadowscore.ledger.alerts import alerts, bands, notices
from shadowscore.ledger.database import Ledger
from shadowscore.ledger.queue import budget, outbox, slices, volumes, work
from shadowscore.ledger.queue.funnel import funnel, outside_sample
from shadowscore.ledger.queue.why import waiting_text
from shadowscore.ledger.review import audit, label_notes
from shadowscore.ledger.scores import instruments, judge_failures, outcomes, rollups
from shadowscore.ledger.sql import database_now
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.tally import Tally
from shadowscore.scorer.times import END_OF_TIME, floor_time
from shadowscore.scorer.units import UNITS, Unit
from shadowscore.scorer.verdict import bounds_text, failure_bounds
from shadowscore.scorer.wording import counted, share

if TYPE_CHECKING:
    from shadowscore.workers.finishing import UnfinishedWork
    from shadowscore.workers.wiring import Wiring

_MEANINGS = {
    "seen": "listed at the source",
    "filtered": "left out by a filter",
    "sampled": "",
    "pending": "have work left",
    "scored": "",
    "incomplete": "had not ended by their deadline",
    "excluded": "turned out not to be ours to score",
    "failed": "could not be processed; `shadowscore retry` tries again",
    "flagged": "ask for a person's look",
    "undecided": "failed nothing, but lack an evaluator's verdict",
    "counted": "outside the sample: evaluators with a higher rate found nothing",
    "flagged_outside": "outside the sample, and flagged by one of those",
    "pending_outside": "outside the sample, and have work left",
    "failed_outside": "outside the sample, and could not be processed; see `shadowscore retry`",
    "audited": "drawn at random for review",
    "unpublished": "writes not yet read back",
}
_ONLY_WHEN_SOME = (
    "filtered",
    "incomplete",
    "excluded",
    "undecided",
    "counted",
    "flagged_outside",
    "pending_outside",
    "failed_outside",
)


def show_status(
    ledger: Ledger, *, as_json: bool, with_waiting: bool = True, drift: DriftSettings | None = None
) -> None:
    with ledger.reading() as db:
        counts = asdict(funnel(db)) | outside_sample(db) | {"audited": audit.audited(db)}
        verdicts = outcomes.verdicts(db)
        counts |= {"undecided": verdicts.uncertain, "bad_rows": notices.bad_rows(db)}
        others = {unit: _of_unit(db, unit) for unit in UNITS if unit != "trace"}
        others = {unit: found for unit, found in others.items() if any(found.values())}
        unpublished = outbox.unpublished(db)
        notes = [*_waiting(db), *notices.texts(db)] if with_waiting else []
        notes += [] if with_waiting else notices.unwatched(db).values()
        notes += [*label_notes.unmapped(db), *judge_failures.notes(db)]
        if with_waiting:
            policy = slices.policy(db)
            notes += policy.minimums_text(volumes.latest(db, policy))
        learning = bands.learning_note(db, drift) if drift else None
        open_alerts = len(alerts.listed(db, only_open=True))
        judged = budget.current_limits(db) is not None
        now = database_now(db)
        spent, decided = (
            budget.spent_on(db, floor_time(now, budget.DAY), a) for a in budget.ACCOUNTS
        )
        is_deciding = budget.current_limits(db, budget.DECISION_MODEL) is not None
        if pause := budget.unmended_pause(db, now, budget.DECISION_MODEL):
            notes.append(f"The decision model is paused: {pause.reason.rstrip('.')}.")
    refused = {name: states["failed"] for name, states in unpublished.items() if "failed" in states}
    notes += [
        f"{outbox.described(name, count)} refused or dropped. `shadowscore why TRACE_ID` gives "
        "the cause, and `shadowscore retry` tries again."
        for name, count in refused.items()
    ]
    bounds = failure_bounds(verdicts)
    if as_json:
        rate = dict(
            zip(("failure_rate_low", "failure_rate_high"), bounds or (None, None), strict=True)
        )
        today = {"judge_calls_today": spent.calls, "judge_usd_today": spent.usd}
        today |= {"decision_calls_today": decided.calls, "decision_usd_today": decided.usd}
        counts |= {f"{unit}s": found for unit, found in others.items()}
        said: dict[str, object] = {"notes": notes}
        said |= {"learning": learning} if learning else {}
        output.emit(counts | {"open_alerts": open_alerts, **today, **rate, **said})
        return
    shown = [name for name in _MEANINGS if counts[name] or name not in _ONLY_WHEN_SOME]
    rows = [
        (name.replace("_", " "), f"{counts[name]:,}", _MEANINGS[name] if counts[name] else "")
        for name in shown
    ]
    output.table(("", "", ""), rows)
    if bounds:
        why = ", as the undecided traces could go either way" if verdicts.uncertain else ""
        output.say(
            f"Failure rate, as judged and weighted by sampling chance: {bounds_text(bounds)}{why}."
        )
    for unit, found in others.items():
        some = (f"{count:,} {name.replace('_', ' ')}" for name, count in found.items() if count)
        output.say(f"{unit.title()}s: {', '.join(some)}.")
    if judged:
        output.say(f"Judge today: {_spend(spent)}.")
    if is_deciding or decided.calls:
        output.say(f"Decision model today: {_spend(decided)}.")
    if open_alerts:
        notes.append(f"{counted(open_alerts, 'open alert')}: see `shadowscore alerts`.")
    for note in filter(None, [*notes, learning]):
        output.say(note)


def _spend(spent: budget.Spend) -> str:
    unpriced = f", {spent.unpriced_calls:,} without a price" if spent.unpriced_calls else ""
    return f"{counted(spent.calls, 'call')}{unpriced}, ${spent.usd:.2f}"


def _of_unit(db: Connection, unit: Unit) -> dict[str, int]:
    stages = asdict(funnel(db, unit=unit))
    stages |= {name: count for name, count in outside_sample(db, unit).items() if count}
    return {
        name: n for name, n in stages.items() if name not in ("seen", "filtered", "unpublished")
    }


def _waiting(db: Connection) -> list[str]:
    notes = [waiting_text(db, hold, *found) for hold, found in work.holds(db).items() if hold]
    return notes + [text for _, text in outbox.outages(db).values()] + outbox.backlogs(db)


def show_run(wiring: "Wiring", left: "Sequence[UnfinishedWork]", *, as_json: bool) -> None:
    """What a command that ends by itself has done, and what it has left."""
    show_status(wiring.ledger, as_json=as_json, with_waiting=False)
    with wiring.ledger.reading() as db:
        learning = bands.learning_note(db, wiring.settings.drift)
    requests = wiring.connector.request_summary()
    for text in filter(None, [learning, requests, *(one.text for one in left)]):
        output.note(text)


def show_new_series(wiring: "Wiring", start: datetime, end: datetime | None) -> None:
    """After `rescore`: each series that is not watched, above the watched one of its name."""
    own = {one.id for one in wiring.suite.instruments}
    start = floor_time(start, rollups.bucket_width(wiring.settings.drift.window))
    with wiring.ledger.reading() as db:
        every = instruments.all_series(db)
        tallies = rollups.by_series(db, start, end or END_OF_TIME)
    new = [one for one in every if one.instrument in own and not one.current]
    watched = [one for one in every if one.current and one.name in {n.name for n in new}]
    rows = [
        (one.name, "watched" if one.current else "new", one.instrument, *_figures(one, tally))
        for one in sorted([*new, *watched], key=lambda one: one.name)
        if (tally := tallies.get((one.name, one.instrument)))
    ]
    if rows:
        output.say()
        header = ("score", "series", "instrument", "passed", "mean", "not applicable", "unscored")
        output.table(header, rows)


def _figures(series: instruments.Series, tally: Tally) -> tuple[object, ...]:
    """A class neither passes nor has a mean."""
    others = tally.not_applicable, tally.undecided + tally.skipped
    if tally.mean is None or not series.scale.ordered:
        return None, None, *others
    return share(tally.count - tally.failed, tally.count), f"{tally.mean:.3g}", *others
