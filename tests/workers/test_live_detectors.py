"""What the detectors need from the ledger: who had each result, gaps, and people's acts."""

import re
from datetime import timedelta

from fastapi.testclient import TestClient
from sqlalchemy import insert, update

from shadowscore.dashboards.access import Access
from shadowscore.dashboards.app import create_app
from shadowscore.ledger.alerts import alerts
from shadowscore.ledger.schema.alerts import alert_acts
from shadowscore.ledger.schema.alerts import alerts as stored_alerts
from shadowscore.workers.settings import parse_settings
from shadowscore.workers.wiring import Wiring
from tests.dashboards.pages import text_of
from tests.doubles.traces import rag_trace
from tests.workers import test_monitor

days, HOUR = test_monitor.days, timedelta(hours=1)


def add(days, first, count, **fields):
    """To the coming hour."""
    for number in range(first, first + count):
        days._langfuse.add(rag_trace(number, days.now + HOUR / 2, **fields))


def page_of(days, path):
    site = Wiring(parse_settings(""), {})
    site.ledger = days.pipeline.ledger
    reply = TestClient(create_app(site.site(Access())), base_url="http://127.0.0.1").get(path)
    assert reply.status_code == 200
    return text_of(reply.text)


async def open_alerts(days, kind="score_drop"):
    return await days.pipeline.ledger.read(alerts.listed, only_open=True, kind=kind)


async def test_one_users_bad_hour_is_a_warning_and_stays_out_of_the_baseline(days):
    add(days, 10_000, 25, bad=True, userId="heavy")
    await days.pass_hours(1)
    assert days.told() == [("raised", "warning")]
    (alert,) = await open_alerts(days)
    assert "One user had 25 of these traces (56%) and 96% of the failures" in alert.summary
    await days.pass_hours(4)
    await days.pass_hours(2, bad_every=2)
    assert days.told()[-1][1] == "critical"


async def test_a_score_that_stops_applying_pages_and_ends_no_other_alert(days):
    await days.pass_hours(1, bad_every=1)
    for hour in range(4):
        rows = [
            row | ({"output": "Tighten them well."} if row["id"] == "llm" else {})
            for number in range(20)
            for row in rag_trace(10_000 + 20 * hour + number, days.now + HOUR / 2)
        ]
        days._langfuse.add(rows)
        await days.pass_hours(1, each=0)
    (alert,) = await open_alerts(days, "not_applicable")
    assert (alert.name, alert.severity, alert.count) == ("figures", "critical", 80)
    (reason,) = (await days.pipeline.ledger.read(alerts.known, alert.id)).reasons
    shown = page_of(days, f"/alerts/{alert.id}")
    assert f"Commonest reasons Reason Times {reason.text} 80" in shown
    assert re.search(r"How often figures applied, by.* 100\.0% of \d+ .* 0\.0% of 80 80 not", shown)
    overview = page_of(days, "/")
    assert "1 critical incident" in overview
    assert "other alert" in overview
    assert await open_alerts(days, "review_load")
    assert await open_alerts(days)
    await days.pass_hours(3)
    assert not await days.pipeline.ledger.read(alerts.listed, only_open=True, name="figures")


async def test_a_slow_decline_has_a_page_with_its_reasons(days):
    await days.pass_hours(1, bad_every=1)
    (alert,) = await open_alerts(days)
    slow = alert.model_copy(update={"gradual": True, "since": alert.since - 24 * 28 * HOUR})
    with days.pipeline.ledger.writing() as db:
        db.execute(update(stored_alerts).filter_by(id=alert.id).values(body=slow.model_dump_json()))
        reason = alerts.known(db, alert.id).reasons[0]
    shown = page_of(days, f"/alerts/{alert.id}")
    assert "This crept in slowly" in shown
    assert f"{reason.text} {reason.count}" in shown


async def test_an_accept_leaves_other_alerts_their_baseline_and_can_be_undone(days):
    for hour in range(9):
        add(days, 10_000 + 20 * hour, 6, bad=True, release="a")
        add(days, 20_000 + 20 * hour, 6, bad=hour >= 2, release="b")
        await days.pass_hours(1, each=40)
        by_release = {one.segment[1]: one for one in await open_alerts(days)}
        if hour == 4:
            accepted, before = by_release["a"], by_release["b"].baseline
            await days.pipeline.ledger.write(alerts.accept, accepted.id, "on call")
    assert {name: one.baseline for name, one in by_release.items()} == {"b": before}
    undo = insert(alert_acts).values(alert_id=accepted.id, act="undo", person="me", at=days.now)
    await days.pipeline.ledger.write(lambda db: db.execute(undo))
    add(days, 30_000, 12, bad=True, release="a")
    await days.pass_hours(1, each=40)
    (again,) = (one for one in await open_alerts(days) if one.segment[1] == "a")
    assert (again.id != accepted.id, again.baseline) == (True, accepted.baseline)
