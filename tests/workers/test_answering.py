"""Snooze, acknowledge and resolve, from a live source through to a webhook receiver."""

from shadowscore.ledger import retention
from shadowscore.ledger.alerts import alerts
from shadowscore.ledger.alerts.explaining import explained
from shadowscore.ledger.queue import outbox
from shadowscore.ledger.scores import events
from shadowscore.scorer.times import floor_time, utc_now
from shadowscore.workers import once
from shadowscore.workers.service import prepare
from shadowscore.workers.settings import parse_settings
from shadowscore.workers.wiring import Wiring
from tests.workers.test_monitor import HOUR, SETTINGS, Days


async def test_each_answer_reaches_the_receiver_as_it_should(langfuse, receiver, tmp_path):
    def pages():
        sent = [one.json for one in receiver.requests if one.json["severity"] == "critical"]
        return [news["change"] for one in sent for news in one["incidents"]]

    env = langfuse.env | {"HOOK_URL": receiver.url, "HOOK_SECRET": "a-secret-of-the-test"}
    env["SHADOWSCORE_DATABASE_URL"] = f"sqlite:///{tmp_path}/ledger.db"
    async with Wiring(parse_settings(SETTINGS), env).running() as pipeline:
        await prepare(pipeline)
        days, ledger = Days(pipeline, langfuse, receiver), pipeline.ledger
        days.now = floor_time(utc_now(), HOUR) - 12 * HOUR
        await days.pass_hours(10, backfill=True)
        await ledger.write(events.record, "sampling", "sampling changed to all")
        await days.pass_hours(1, bad_every=1)
        (page,) = (one.json for one in receiver.requests)
        assert page["title"] == "shadowscore [critical] figures got worse, with 1 other alert"
        assert "sampling changed to all" in page["text"]
        assert "score_drop" not in page["text"]
        (flags,) = page["notices"][1]["alert"]["reasons"]
        assert (flags["text"], flags["count"]) == ("heuristic (figures)", 20)
        first = page["notices"][0]["alert"]
        assert sum(one["count"] for one in first["reasons"]) == 20
        drop = await ledger.read(alerts.known, first["id"])
        for kind, count in (("score_drop", 22), ("unscored", 0), ("not_applicable", 0)):
            longer = drop.model_copy(update={"kind": kind, "since": drop.since - 2 * HOUR})
            assert sum(one.count for one in (await ledger.read(explained, longer)).reasons) == count
        await days.act(alerts.acknowledge)
        await days.act(alerts.snooze, 4 * HOUR)
        await days.act(alerts.resolve)
        await days.pass_hours(0)
        assert pages() == ["raised", "resolved"]
        ended = receiver.requests[-1].json["notices"]
        assert [one["alert"]["acknowledged_by"] for one in ended] == ["on call"] * 2
        await days.pass_hours(1, bad_every=1)
        assert pages() == ["raised", "resolved"]
        await days.act(alerts.snooze, 0 * HOUR)
        await pipeline.monitor.step(days.now)

        quoted = first["reasons"][0]["text"][:15]
        assert quoted in str(await ledger.read(outbox.due, "alerts:hook", "pending", 9))
        while await ledger.write(retention.expire, -HOUR):
            pass
        await once.publish_all(pipeline)
        assert pages() == ["raised", "resolved", "escalated"]
        assert quoted not in str(receiver.requests[-1].json)
        assert (await ledger.read(alerts.known, first["id"])).reasons == ()
