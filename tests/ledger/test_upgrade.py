"""What release eea25f3 stored opens whole, and its monitor goes on."""

from collections import Counter
from datetime import timedelta

import pytest
from sqlalchemy import func, select

from shadowscore.ledger.alerts import alerts
from shadowscore.ledger.queue import slices
from shadowscore.ledger.schema.offline import metadata
from shadowscore.workers import once
from shadowscore.workers.service import prepare
from shadowscore.workers.settings import parse_settings
from shadowscore.workers.wiring import Wiring
from tests.doubles.judge import sections
from tests.doubles.traces import trace_id, traffic
from tests.ledger import released
from tests.ledger.recount import assert_rollups_are_a_recount

HOUR = timedelta(hours=1)


@pytest.fixture
def before(project, langfuse, judge, ledger_url):
    project.env["SHADOWSCORE_DATABASE_URL"] = ledger_url
    project.settings(released.SETTINGS)
    fixture = released.restore(ledger_url)
    langfuse.add(released.history())
    for score in fixture["langfuse_scores"]:
        langfuse.scores.take(score | {"configId": None}, score["timestamp"], score["id"])
    return fixture


def test_a_released_ledger_opens_whole(project, before):
    for name, command in released.SHOWN.items():
        for now, then in zip(project(*command).rows, before["shown"][name], strict=True):
            lasting = {key: value for key, value in then.items() if "today" not in key}
            if now.get("kind") == "review_load":
                # The release gave flags as codes, where they are now put in words.
                for trace in (*now["worst"], *then["worst"]):
                    assert "support" in trace.pop("reason")
            assert {key: now[key] for key in lasting} == lasting
    with project.ledger() as ledger, ledger.reading() as db:
        for name, rows in before["tables"].items():
            assert db.scalar(select(func.count()).select_from(metadata.tables[name])) == len(rows)
    assert project("why", trace_id(140), "--json").json["fate"] == "published"


def test_since_doubles_no_score_and_pays_only_for_the_case_that_reads_otherwise(
    project, langfuse, judge, before
):
    def scores():
        ours = (one for one in langfuse.scores.stored.values() if "human" not in one["name"])
        return [(one["traceId"], one["name"], one["value"]) for one in ours]

    misread, published = trace_id(released.MISREAD), scores()
    assert "figures: upgraded" in project(*released.BACKFILL).err
    asked = [sections(body)["answer"] for body in judge.answered]
    assert asked == [f"Tighten the bolts of pump {released.MISREAD} to 45 Nm."]
    assert Counter(scores()) - Counter(published) == Counter(
        [(misread, "figures", 1), (misread, "support", "supported")]
    )
    assert len(scores()) == len(published) == 2 * released.TRACES
    assert_rollups_are_a_recount(project)
    open_before = {one["id"] for one in before["shown"]["alerts"] if not one["resolved_at"]}
    assert {
        a["id"] for a in project("alerts", "--json").rows if not a["resolved_at"]
    } == open_before


def test_a_released_ledger_refuses_another_project(project, langfuse, before):
    langfuse.project = {"id": "proj-shop", "name": "shop"}
    assert "belongs to the Langfuse project proj-lab" in project("run", "--once", code=2).err


async def test_the_monitor_keeps_its_incidents_and_its_baseline(project, langfuse, before):
    now = released.END
    async with Wiring(parse_settings(released.SETTINGS), project.env).connected() as parts:

        async def drops_after_an_hour(*, bad):
            nonlocal now
            first = int((now - released.START) / HOUR) * 100
            langfuse.add(traffic(20, now, now + HOUR, lambda _: bad, first))
            now += HOUR
            await parts.poller.poll(now)
            parts.evaluation = parts.new_evaluation()
            await once.evaluate_all(parts)
            await parts.monitor.step(now)
            found = await parts.ledger.read(alerts.listed, only_open=True, name="figures")
            return {alert.id: alert for alert in found}

        await prepare(parts)
        await parts.ledger.write(slices.move_cursor, "langfuse", now)
        await parts.monitor.step(now)
        (old,) = (one for one in before["shown"]["alerts"] if one["name"] == "figures")
        upgraded = await parts.ledger.read(alerts.members, [old["id"]])
        assert [one.id for one in upgraded] == [old["id"]]
        going_on = await drops_after_an_hour(bad=True)
        assert (list(going_on), going_on[old["id"]].count) == ([old["id"]], 40)
        await drops_after_an_hour(bad=False)
        assert await drops_after_an_hour(bad=False) == {}
        (new,) = (await drops_after_an_hour(bad=True)).values()
        assert (new.severity, round(new.baseline, 1)) == ("critical", 0.9)
