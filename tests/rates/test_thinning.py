"""When the workers lag, the usual sample goes first and the rest is thinned."""

from datetime import timedelta

from shadowscore.ledger.queue import thinning, traces, work
from shadowscore.scorer.chances import Chances
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.sampling import TraceHead
from shadowscore.scorer.times import utc_now
from shadowscore.workers.monitor.health_alerts import watch_health
from tests.doubles.traces import ago, row
from tests.ledger.recount import assert_rollups_are_a_recount
from tests.rates.support import ON_ALL, chances, draw, stored
from tests.servers import wait_until

POLL = timedelta(seconds=30)


def add(db, prefix, count, usual, live):
    heads = [(TraceHead(f"{prefix}{n}", utc_now()), Chances(usual, 1)) for n in range(count)]
    traces.add_sampled(db, "s", heads, live=live)


def test_live_comes_first_and_the_usual_sample_before_the_rest(ledger):
    with ledger.writing() as db:
        for prefix, usual, live in (
            ("d", 0, False),
            ("c", 1, False),
            ("b", 0, True),
            ("a", 1, True),
        ):
            add(db, prefix, 5 if prefix == "b" else 2, usual, live)
        limits = ((3, 9), (3, 0), (3, 3), (2, 9))
        offers = [work.offer(db, "s", limit, 9 * POLL, outside) for limit, outside in limits]
    assert ["".join(one[0] for one in ids) for ids in offers] == ["aab", "cc", "bbb", "bd"]


def test_the_share_halves_while_the_lag_grows_and_comes_back_once_it_is_gone(ledger):
    with ledger.writing() as db:
        add(db, "t", 1, 0, True)
        start = utc_now()

        def shares(*polls):
            return [thinning.adjust(db, "s", 0.8, POLL, start + n * POLL) for n in polls]

        assert shares(9, 11, 12, 16) == [1, 0.4, 0.4, 0.2]
        work.offer(db, "s", 9, POLL)
        db.exec_driver_sql("UPDATE traces SET due_at = NULL")
        assert shares(17, 27, 28, 38) == [0.2, 0.4, 0.4, 1]
        assert thinning.current(db) is None


def test_without_workers_the_rest_is_thinned_with_its_chance_and_an_alert_says_so(
    project, langfuse
):
    source = '[source]\npoll = "0.2s"\nsettle = "0s"\nlookback = "0s"'
    project.settings(source, "[sampling]\nrate = 0.1", ON_ALL)
    project("run", "--once")
    poller, sent = project.start("poll"), []

    def send_until_thinned():
        sent.extend(ids := [f"t{len(sent) + n}" for n in range(5)])
        langfuse.add(row(one, "root", ago(seconds=-0.1), input="Hi.", output="Ho.") for one in ids)
        return stored(project, "SELECT count(*) FROM traces WHERE reach < 0.5")[0][0] > 3

    wait_until(send_until_thinned)
    poller.kill()
    poller.wait()
    assert "cannot keep up" in project("status").out
    with project.ledger() as ledger, ledger.writing() as db:
        watch_health(db, DriftSettings(), None, utc_now())
    assert [one["kind"] for one in project("alerts", "--json").rows] == ["thinned"]
    reach = dict(stored(project, "SELECT trace_id, reach FROM traces"))
    worker = project.start("work")
    wait_until(lambda: len(chances(project, "leaks")) == len(reach))
    worker.kill()
    assert chances(project, "leaks") == {one: max(share, 0.1) for one, share in reach.items()}
    assert all(draw(one) < max(share, 0.1) for one, share in reach.items())
    assert len(reach) < len(sent)
    project("run", "--once", "--since", "1h")
    assert chances(project, "leaks") == dict.fromkeys(sent, 1)
    assert_rollups_are_a_recount(project)


def test_the_share_holds_while_a_long_lag_shrinks(ledger):
    with ledger.writing() as db:
        add(db, "t", 1, 0, True)
        start = utc_now()
        assert thinning.adjust(db, "s", 0.8, POLL, start + 30 * POLL) == 0.4
        db.exec_driver_sql("UPDATE traces SET found_at = found_at + 450, due_at = due_at + 450")
        assert thinning.adjust(db, "s", 0.8, POLL, start + 35 * POLL) == 0.4
