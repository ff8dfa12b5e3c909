from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from statistics import fmean

import pytest

from shadowscore.demo.assistant import Fault
from shadowscore.demo.conversations import AFFECTED_PLAN
from shadowscore.demo.manuals import manuals
from shadowscore.demo.thumbs import DemoThumbs
from shadowscore.demo.traffic import NEW_RELEASE, OLD_RELEASE, DemoTraffic
from shadowscore.scorer.sampling import Sampling

END = datetime(2026, 3, 16, 9, 30, tzinfo=UTC)
SECTIONS = [section for manual in manuals() for section in manual.sections]


async def heads(traffic, start=None, end=END):
    return [head async for page in traffic.started(start or traffic.start, end) for head in page]


async def test_five_percent_is_about_three_thousand_traces_with_a_daily_cycle():
    listed = await heads(DemoTraffic(END))
    sampling = Sampling()
    assert len({head.id for head in listed}) == 60_000
    assert 2800 < sum(sampling.decide(head).fate == "sampled" for head in listed) < 3200
    assert END - timedelta(days=14) <= listed[0].start < listed[-1].end <= END
    by_hour = Counter((head.start - END).seconds // 3600 for head in listed)
    assert by_hour[13] > 3 * by_hour[1]


async def test_the_hour_at_which_the_demo_runs_changes_no_trace():
    shift = timedelta(hours=31)
    early, late = (DemoTraffic(end, size=500) for end in (END, END + shift))
    assert [(one.id, one.start + shift, one.release) for one in await heads(early)] == [
        (one.id, one.start, one.release) for one in await heads(late, end=late.end)
    ]


async def test_neighbouring_ranges_share_no_trace_and_miss_none():
    traffic = DemoTraffic(END, size=5000)
    whole = await heads(traffic)
    cut = whole[1234].start
    assert await heads(traffic, end=cut) == whole[:1234]
    assert await heads(traffic, start=cut) == whole[1234:]


async def test_an_id_alone_gives_the_same_trace_and_no_other_id_gives_one():
    [latest] = DemoTraffic(END, seed=1).latest(1)
    asked = [latest.id, "", "not an id", "0" * 32]
    assert await DemoTraffic(END, seed=1).fetch(asked, since=None) == {latest.id: latest}
    assert await DemoTraffic(END, seed=2).fetch(asked, since=None) == {}


async def roots_by_fault(traffic):
    found = defaultdict(list)
    for trace in (
        await traffic.fetch([one.id for one in await heads(traffic)], since=None)
    ).values():
        found[traffic.is_bad(trace.id)].append(trace.spans[0])
    return found


async def test_each_regression_has_its_own_users_and_its_own_time():
    traffic = DemoTraffic(END, size=4000)
    roots = await roots_by_fault(traffic)
    careless = roots[Fault.DROPPED_INSPECTION] + roots[Fault.WEAKENED_INSPECTION]
    assert {root.metadata["plan"] for root in careless} == {AFFECTED_PLAN}
    assert traffic.weakened_at <= min(root.start for root in careless) < traffic.released_at
    every = Counter(root.release for group in roots.values() for root in group)
    wrong = Counter(root.release for root in roots[Fault.WRONG_FIGURE])
    assert wrong[NEW_RELEASE] / every[NEW_RELEASE] > 5 * wrong[OLD_RELEASE] / every[OLD_RELEASE]
    assert set(roots) == {None, *Fault} - {Fault.UNAPPROVED_WRITE}


async def test_a_turn_holds_the_turns_of_its_conversation_before_it():
    traffic = DemoTraffic(END, size=500)
    longest = max(traffic.conversations(), key=lambda one: len(one.steps))
    turns = (await traffic.turns([longest.id], since=traffic.start, most=10))[longest.id]
    traces = await traffic.fetch([one.id for one in turns], since=None)
    roots = [traces[one.id].spans[0] for one in turns]
    said = [text for root in roots for text in (root.input[-1]["content"], root.output)]
    assert len(roots) == 4
    assert [message["content"] for message in roots[-1].input] == said[:-1]
    assert len({(root.user_id, root.session_id, root.release) for root in roots}) == 1


async def test_users_dislike_bad_turns_more_often_than_good_ones():
    traffic = DemoTraffic(END, size=20_000)
    [scores] = [page async for page in DemoThumbs(traffic).between(traffic.start, END)]
    liked = defaultdict(list)
    for score in scores:
        liked[bool(traffic.is_bad(score.trace_id))].append(score.value)
    assert fmean(liked[True]) < 0.5 < 0.85 < fmean(liked[False])


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.number)
def test_a_planted_fault_changes_every_wording_of_the_answer(section):
    for right, _ in (section.wrong_figure, section.misleading):
        assert any(all(right in wording for wording in wordings) for wordings in section.says)
    assert section.wrong_figure[1] not in section.text
    if section.task:
        assert all("inspect" in wording for wording in section.says[section.inspection])
