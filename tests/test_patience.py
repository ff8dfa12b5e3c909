"""The tests' own waits outlast slow work, and still end."""

import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from tests import patience, servers
from tests.servers import wait_until


@pytest.fixture
def clock(monkeypatch):
    """Each sleep takes a second of this clock, and no real time."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    clock.sleep = lambda _: setattr(clock, "now", clock.now + 1)
    for module in (patience, servers):
        monkeypatch.setattr(module, "time", clock)
    return clock


def only_child(monkeypatch, status):
    child = SimpleNamespace(threads=list, status=lambda: status)
    monkeypatch.setattr(psutil.Process, "children", lambda *_, **__: [child])


@pytest.mark.parametrize(("status", "waited"), [("sleeping", 10), ("running", 40)])
def test_a_wait_lasts_longer_while_a_process_works_but_not_for_ever(
    clock, monkeypatch, status, waited
):
    only_child(monkeypatch, status)
    with pytest.raises(TimeoutError):
        wait_until(lambda: False, seconds=10)
    assert clock.now == waited


def test_progress_starts_a_wait_anew(clock, monkeypatch):
    only_child(monkeypatch, "sleeping")
    assert wait_until(lambda: clock.now > 100, seconds=10, progress=lambda: clock.now // 5)


def test_a_real_process_that_computes_is_seen_at_work():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as child:
        try:
            assert wait_until(patience.children_at_work)
        finally:
            child.kill()
