"""Let a Dask worker reuse the memory of tiles.

Dask starts its workers with MALLOC_TRIM_THRESHOLD_ set, so that glibc returns freed memory to the
system at once. Each tile would then be paged in anew, which makes a pass up to five times slower.
"""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# The two thresholds that Dask's default gives, and those that glibc grows to when left alone.
_AS_STARTED, _REUSING = (1 << 16, 1 << 17), (1 << 26, 1 << 25)

_lock, _users = threading.Lock(), 0


@cache
def _mallopt() -> Callable[[int, int], int] | None:
    """None unless this process was started with Dask's default, and no other setting."""
    # Not os.environ: Dask also sets the variable in the parent, where it has no effect.
    at_start = Path("/proc/self/environ")
    entries = at_start.read_bytes().split(b"\0") if at_start.exists() else []
    settings = [entry for entry in entries if entry.startswith(b"MALLOC_")]
    if settings != [b"MALLOC_TRIM_THRESHOLD_=%d" % _AS_STARTED[0]]:
        return None
    return getattr(ctypes.CDLL(None), "mallopt", None)


def _count_user(change: int) -> None:
    global _users
    with _lock:
        _users += change
        if mallopt := _mallopt():
            trim, mmap = _REUSING if _users else _AS_STARTED
            mallopt(_M_TRIM_THRESHOLD, trim)
            mallopt(_M_MMAP_THRESHOLD, mmap)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """The worker's own setting is back when the last thread leaves."""
    _count_user(1)
    try:
        yield
    finally:
        _count_user(-1)
