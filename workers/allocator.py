"""Keeping freed memory usable by every thread."""

import ctypes
import os
import sys

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """glibc gives each thread a heap that stays as large as the largest traces it has held.

    Python's threads take turns, so they gain little from having their own.
    """
    is_ours_to_set = sys.platform == "linux" and "MALLOC_ARENA_MAX" not in os.environ
    if is_ours_to_set and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
