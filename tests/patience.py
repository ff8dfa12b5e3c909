"""Time limits that count only the time in which nothing goes on.

On a cold or crowded machine the same work takes many times longer, and that is no failure.
"""

import contextlib
import signal
import threading
import time

import psutil

_LOOK_EVERY_S = 0.5
# A process that spins is at work too, so a limit stretches only so far.
_MOST_STRETCH = 4
_AT_WORK = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


def children_at_work():
    """Whether a process that the tests started is running, or waits for a core or the disk."""
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            # A process's own status is its first thread's, which sleeps while another one works.
            threads = (psutil.Process(one.id) for one in child.threads()) if psutil.LINUX else ()
            if any(one.status() in _AT_WORK for one in (child, *threads)):
                return True
    return False


class Patience:
    """Runs out after `seconds` in which `at_work` was false."""

    def __init__(self, seconds, at_work=children_at_work):
        self._at_work, self._looked = at_work, time.monotonic()
        self._idle_left, self._deadline = seconds, self._looked + seconds * _MOST_STRETCH

    @property
    def seconds_left(self):
        now = time.monotonic()
        if now - self._looked >= _LOOK_EVERY_S:
            self._idle_left -= 0 if self._at_work() else now - self._looked
            self._looked = now
        return min(self._idle_left, self._deadline - now)


class PatientAlarm(threading.Thread):
    """Puts off pytest-timeout's alarm while the test, or a process of its own, is at work."""

    def __init__(self, seconds):
        super().__init__(daemon=True)
        self._ended, self._used = threading.Event(), time.process_time()
        self._patience = Patience(seconds, lambda: self._computed() or children_at_work())

    def _computed(self):
        before, self._used = self._used, time.process_time()
        return self._used - before > _LOOK_EVERY_S / 10

    def run(self):
        while not self._ended.wait(_LOOK_EVERY_S) and (left := self._patience.seconds_left) > 0:
            signal.setitimer(signal.ITIMER_REAL, left + _LOOK_EVERY_S)

    def end(self):
        self._ended.set()
        self.join()
