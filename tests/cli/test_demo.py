"""The demo's options. tests/dashboards has its findings and its pages."""

from collections import Counter

import pytest

from shadowscore.demo import script
from shadowscore.demo.traffic import DemoTraffic
from tests.doubles.judge import MODEL


@pytest.fixture(autouse=True)
def _less_traffic(monkeypatch):
    monkeypatch.setattr(script, "DemoTraffic", lambda end: DemoTraffic(end, size=15_000))


def test_a_judge_and_the_users_langfuse(project, langfuse, judge):
    project.env["SHADOWSCORE_DATABASE_URL"] = "sqlite:///production.db"
    out = project("demo", "--no-serve", "--judge", MODEL, "--langfuse").out
    assert "The judge, uncalibrated" in out
    assert "/project/proj-lab/traces/" in out
    scored = Counter(score["name"] for score in langfuse.scores.stored.values())
    assert scored["tool_allowlist"] == len(langfuse.by_trace) == 20
    assert scored["support"] > 10
    assert langfuse.queues == []
    assert not (project.folder / "production.db").exists()


def test_langfuse_without_keys_stops_before_any_work(project):
    assert "LANGFUSE_PUBLIC_KEY" in project("demo", "--langfuse", code=2).err
    assert list(project.folder.iterdir()) == []
