"""Alerts that begin together in the same traffic share one page."""

from datetime import timedelta
from uuid import UUID

import pytest

from shadowscore.integrations.channels.delivery import destinations
from shadowscore.integrations.channels.settings import AlertsSettings
from shadowscore.ledger.alerts import alert_news, alerts
from shadowscore.ledger.queue import outbox
from shadowscore.scorer import incidents
from shadowscore.scorer.alerts import Alert, AlertMessage, Notice, Reason
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.reasons import commonest
from shadowscore.scorer.times import utc_now
from tests.dashboards.pages import browsing, page_text

HOUR = timedelta(hours=1)
START = utc_now() - 2 * HOUR
FREE, PRO = ("metadata.plan", "free"), ("metadata.plan", "pro")
ENDED = {"resolved_at": START + 5 * HOUR, "resolution": "It is back."}


def drop(name, began=0, found=None, **changes):
    at = START + (began + 1 if found is None else found) * HOUR
    fields = {"kind": "score_drop", "severity": "critical", "name": name, "id": name}
    fields |= {"since": START + began * HOUR, "raised_at": at, "until": at}
    fields |= {"summary": f"{name} fell.", "baseline": 0.9, "value": 0.7, "count": 50}
    return Alert(**fields | changes)


class Channel:
    def __init__(self, db):
        self.db, self.messages = db, []

    def hears(self, *changed, hours=2):
        for alert in changed:
            alert_news.save(self.db, alert, news=True)
        alert_news.tell(self.db, ["to"], START + hours * HOUR)
        sent = map(
            AlertMessage.model_validate_json, outbox.due(self.db, "to", "pending", 99).values()
        )
        new = [one for one in sent if one not in self.messages]
        self.messages += new
        return [(news.id, news.change) for one in new for news in one.incidents]


@pytest.fixture
def channel(ledger):
    with ledger.writing() as db:
        yield Channel(db)


async def paged(receiver, messages, **more):
    url = receiver.url.replace("http", "goalert") + "/" + str(UUID(int=1))
    settings = AlertsSettings(channels=[{"name": "pager", "url_env": "URL", **more}])
    (pager,) = destinations(settings, {"URL": url}).values()
    await pager.send({one.id: one for one in messages})
    return [(one.json["dedup"], one.json.get("action")) for one in receiver.requests]


@pytest.mark.parametrize(
    ("first", "second", "together"),
    [
        (drop("a"), drop("b", 3), True),
        (drop("a"), drop("b", 4), False),
        (drop("a", 0, 9), drop("b", 8), True),
        (drop("a", 0, 9, gradual=True), drop("b", 8), False),
        (drop("a"), drop("b", 0, 30), False),
        (drop("a", segment=FREE), drop("b"), True),
        (drop("a", segment=FREE), drop("b", segment=PRO), False),
        (drop("a", segment=FREE), drop("b", segment=("name", "chat")), False),
        (drop("a", segment=FREE), drop("a", id="b"), False),
        (drop("a"), drop("b", kind="silence", until=None), False),
        (drop("a", kind="floor", floor=1), drop("b", 1, kind="floor", floor=1), True),
        (drop("a", kind="floor", floor=1), drop("b", 2, kind="floor", floor=1), False),
    ],
)
def test_alerts_share_an_incident_when_they_begin_together_in_one_traffic(first, second, together):
    notices = [Notice(change="raised", alert=one) for one in (first, second)]
    assert incidents.replayed(notices, HOUR) == {"a": "a", "b": "a" if together else "b"}


def test_an_alert_on_all_traffic_does_not_join_two_segments():
    found = (drop("a"), drop("b", segment=FREE), drop("c", segment=PRO))
    notices = [Notice(change="raised", alert=one) for one in found]
    assert incidents.replayed(notices, HOUR) == {"a": "a", "b": "a", "c": "c"}


async def test_members_that_turn_critical_in_turn_open_and_close_one_page(channel, receiver):
    a, b, c = drop("a"), drop("b", value=0.1), drop("c", 1, 4)
    warnings = [one.model_copy(update={"severity": "warning"}) for one in (a, b)]
    assert channel.hears(*warnings) == [("a", "raised")]
    assert channel.hears(a, b) == [("a", "escalated")]
    assert channel.messages[-1].title == "shadowscore [critical] b got worse, with 1 other alert"
    assert channel.hears(c, hours=4) == [("a", "updated")]
    assert [one.change for one in channel.messages[-1].notices] == ["updated"]
    a, b, c = (one.model_copy(update=ENDED) for one in (a, b, c))
    assert channel.hears(a, b) == []
    assert channel.hears(c) == [("a", "resolved")]
    assert channel.hears(c) == []
    pages = await paged(receiver, channel.messages)
    assert pages == [("shadowscore-a", None), ("shadowscore-a", "close")]


async def test_a_warning_in_the_wrong_segment_joins_the_page_once_it_is_critical(channel, receiver):
    channel.hears(drop("a", segment=FREE), drop("b", segment=PRO, severity="warning"))
    assert channel.hears(drop("b", segment=FREE)) == [("a", "updated")]
    pages = await paged(receiver, channel.messages, min_severity="warning")
    assert pages[1:] == [("shadowscore-b", None), ("shadowscore-b", "close")]


async def test_a_message_left_by_an_earlier_release_keeps_each_alerts_page(receiver):
    notices = tuple(Notice(change="resolved", alert=drop(name, **ENDED)) for name in "ab")
    pages = await paged(receiver, [AlertMessage(id="old", notices=notices)])
    assert pages == [("shadowscore-a", "close"), ("shadowscore-b", "close")]


def test_an_answered_or_old_incident_swallows_nothing_new(channel):
    channel.hears(drop("a"), drop("b"))
    alerts.acknowledge(channel.db, "b", "kim")
    assert alerts.known(channel.db, "a").acknowledged_by == "kim"
    assert channel.hears(drop("a", value=0.1)) == []
    assert channel.hears(drop("late", 1, 3)) == [("a", "updated")]
    assert channel.hears(drop("new", 3, segment=FREE), hours=4) == [("new", "raised")]
    assert channel.hears(drop("slow", 0, 40), hours=40) == [("slow", "raised")]


def test_what_a_backfill_found_long_ago_pages_once_when_live_traffic_shows_it(channel):
    a, b = drop("a", -100), drop("b", -100)
    for alert in (a, b):
        alert_news.save(channel.db, alert, news=False)
    assert channel.hears() == []
    assert channel.hears(a) + channel.hears(b, hours=3) == [("a", "raised"), ("a", "updated")]


def test_a_snooze_keeps_to_its_segment(channel):
    free, pro = (drop("a", id=one[1], segment=one, severity="warning") for one in (FREE, PRO))
    channel.hears(free, pro)
    alerts.snooze(channel.db, "free", "kim", HOUR)
    critical = (one.model_copy(update={"severity": "critical"}) for one in (free, pro))
    assert channel.hears(*critical) == [("pro", "escalated")]


def test_an_accept_closes_one_alert_and_can_be_undone_once(channel):
    db = channel.db
    channel.hears(drop("a"), drop("b"))
    with pytest.raises(InputError, match="was not accepted"):
        alerts.undo(db, "a", "kim")
    alerts.accept(db, "a", "kim")
    assert ([one.id for one in alerts.listed(db, only_open=True)], alerts.undone(db)) == (
        ["b"],
        set(),
    )
    undone = alerts.undo(db, "a", "lee")
    assert undone.resolution == "kim accepted it as the new normal. lee undid that."
    assert (bool(undone.resolved_at), alerts.undone(db)) == (True, {"a"})
    with pytest.raises(InputError, match="already undone"):
        alerts.undo(db, "a", "kim")


def test_reasons_that_differ_only_in_figures_count_as_one():
    texts = ["No source for 12, 1.5%.", "No source for $40.", 'It said "no".', ""]
    found = commonest(Reason(text=text, count=2) for text in texts)
    assert [(one.text, one.count) for one in found] == [
        (f"{texts[0]} (or similar)", 4),
        (texts[2], 2),
    ]


def test_pages_and_commands_show_incidents_and_end_snoozes_and_accepts(project):
    project.settings("")
    with project.ledger() as ledger, ledger.writing() as db:
        Channel(db).hears(drop("a", until=START), drop("b", until=START))
        alerts.snooze(db, "a", "kim", HOUR)
        alerts.snooze(db, "b", "kim", HOUR)
        alerts.accept(db, "b", "kim")
    shown = project("alerts").out
    assert "In the same incident:\n    b  critical  b got worse" in shown
    assert "To end it: shadowscore alerts unsnooze b" in shown
    text = page_text(project, "/alerts")
    assert "With 1 other alert: b got worse" in text
    assert "b got worse : snoozed by kim until" in text
    assert project("alerts", "unsnooze", "a", "--by", "lee", "--json").json["snoozed_until"] is None
    with browsing(project) as client:
        token = client.get("/alerts").text.split('name="token" value="')[1].split('"')[0]
        for deed in ("unsnooze", "undo"):
            form = {"token": token, "name": "lee", "deed": deed}
            assert client.post("/alerts/b", data=form, follow_redirects=False).status_code == 303
    assert "Snoozed" not in page_text(project, "/alerts")
    rows = project("alerts", "--json").rows
    assert [(one["incident"], one["undone_by"]) for one in rows] == [("a", None), ("a", "lee")]


def test_a_history_gives_one_incident_and_its_reasons(project):
    def row(hour, name, number):
        bad = number < (15 if hour >= 200 else 1)
        at = (START - (204 - hour) * HOUR).isoformat()
        why = f"{name} lacks {number}." if bad else "Fine."
        return {"timestamp": at, "name": name, "value": int(not bad), "reason": why}

    rows = [row(h, name, n) for h in range(100, 204) for name in "ab" for n in range(20)]
    project.write("scores.jsonl", rows)
    a, b = project("drift", "scores.jsonl", "--json").rows
    assert a["incident"] == b["incident"] is not None
    assert a["reasons"] == [
        {"text": f"{a['name']} lacks 0. (or similar)", "count": 15, "trace_id": None}
    ]
