"""The windows with each person counted once, kept so that baselines need not reread results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, select

from shadowscore.ledger import state
from shadowscore.ledger.schema.alerts import discounted_windows
from shadowscore.ledger.sql import upsert
from shadowscore.scorer.drift.discounting import Discounted, HeavyUser
from shadowscore.scorer.drift.windows import sums_of, tally_of
from shadowscore.scorer.people import Regulars
from shadowscore.scorer.tally import Segment

_columns = discounted_windows.c


@dataclass(slots=True)
class Progress:
    """The windows that have been looked at for one watch. It is stored: add only defaults."""

    since: datetime
    until: datetime
    regulars: Regulars = field(default_factory=Regulars)


_PROGRESS = TypeAdapter(Progress)
_BODY = TypeAdapter(tuple[list[tuple[Segment, tuple[float, ...]]], list[HeavyUser]])


def progress(db: Connection, watch: str) -> Progress | None:
    stored = state.get(db, f"people:{watch}")
    return _PROGRESS.validate_python(stored) if stored else None


def between(
    db: Connection, watch: str, start: datetime, end: datetime
) -> dict[datetime, Discounted]:
    query = select(_columns.start, _columns.body).filter_by(watch=watch)
    found = {}
    for at, body in db.execute(query.where(_columns.start >= start, _columns.start < end)):
        sums, heavy_users = _BODY.validate_json(body)
        found[at] = Discounted({segment: tally_of(own) for segment, own in sums}, heavy_users)
    return found


def store(
    db: Connection,
    watch: str,
    windows: Mapping[datetime, Discounted],
    done: Progress,
    needed_from: datetime,
) -> None:
    rows = [{"watch": watch, "start": at, "body": _body(one)} for at, one in windows.items()]
    if rows:
        statement = upsert(db, discounted_windows)
        keys, again = discounted_windows.primary_key, {"body": statement.excluded.body}
        db.execute(statement.on_conflict_do_update(index_elements=keys, set_=again), rows)
    db.execute(
        delete(discounted_windows).filter_by(watch=watch).where(_columns.start < needed_from)
    )
    state.put(db, f"people:{watch}", _PROGRESS.dump_python(done, mode="json"))


def _body(one: Discounted) -> str:
    sums = [(segment, tuple(map(float, sums_of(own)))) for segment, own in one.window.items()]
    return _BODY.dump_json((sums, list(one.heavy_users))).decode()
