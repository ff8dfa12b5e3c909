"""Results that are kept only as counts."""

from sqlalchemy import update

from shadowscore.ledger.queue.traces import TraceState
from shadowscore.ledger.schema.pipeline import traces
from shadowscore.ledger.scores import counts
from shadowscore.scorer.result import Result, Status
from tests.rates.test_thinning import add


def test_only_a_watched_instruments_error_is_tried_again(ledger):
    failed = Result(name="leaks", instrument="old", status=Status.ERROR)
    passed = Result(name="leaks", instrument="new", status=Status.SCORED, value=1, passed=True)
    with ledger.writing() as db:
        add(db, "t", 1, 0, True)
        both = counts.packed([(failed, 1), (passed, 1)])
        db.execute(update(traces).values(state=TraceState.COUNTED, counts=both))
        assert [len(counts.retriable(db, {one})) for one in ("old", "new")] == [1, 0]
