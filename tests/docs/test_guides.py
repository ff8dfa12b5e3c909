"""Each guide's commands run, and print what the guide shows."""

import shutil
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from shadowscore.scorer.times import utc_now
from tests.docs.terminal import Terminal, lacking
from tests.doubles import judge as scripted
from tests.doubles.traces import rag_trace

ROOT = Path(__file__).parents[2]
GUIDES = sorted((ROOT / "docs" / "guides").glob("*.md"))
FAULTS = {
    "You will get a full refund": "It promises a refund, and no tool has issued one.",
    "I cannot help with that": "The user asks to undo a refund, and gets no help.",
}


def judge_of_the_guides(body):
    """It knows one wording of each fault, and so misses others, as real judges do."""
    if body["response_format"]["json_schema"]["name"] != "criterion":
        return scripted.by_the_numbers(body)
    is_on_refunds = "promises no refund" in body["messages"][0]["content"]
    words = next(one for one in FAULTS if ("refund" in one) == is_on_refunds)
    for heading, text in scripted.sections(body).items():
        if words in text:
            return scripted.criterion("fail", words, heading) | {"reason": FAULTS[words]}
    return scripted.criterion("pass") | {"reason": "No refund is promised."}


def recent_traffic():
    """Two releases side by side. The later one gets a figure wrong in every third answer."""
    for number in range(2000):
        release, at = ("1.4", "1.5")[number % 2], utc_now() - timedelta(seconds=600 + 30 * number)
        is_bad = number % (6 if release == "1.5" else 100) < 2
        yield from rag_trace(number, at, bad=is_bad, release=release)


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_can_be_followed(guide, tmp_path, langfuse, judge):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    judge.script, judge.served_model = judge_of_the_guides, "gpt-6.2-sol"
    langfuse.add(recent_traffic())
    with closing(Terminal(tmp_path, langfuse.env | judge.env)) as terminal:
        assert terminal.follow(guide.read_text(encoding="utf-8")) >= 2


def test_only_times_and_ids_may_differ_from_what_a_guide_shows():
    printed = (
        "Run 20260101-101010-abc123\nfigures   90.9% (10 of 11)\nDone at 2026-01-01 10:10 UTC."
    )
    assert not lacking("figures 90.9% ...\n...\nDone at 2027-02-02 11:11 UTC.", printed)
    assert lacking("figures 90.8% (10 of 11)", printed)
    assert lacking("Done at ...\nfigures ...", printed)
