"""Keeps Python's cycle collector from taking a third of the time of a compile or a proof.

Terms are many, live long and form no cycles, so frequent collections find nothing.
"""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_THRESHOLDS = (500_000, 50, 50)
_lock = threading.Lock()
_saved: list[tuple[int, int, int]] = []  # what each running call found; the first is the caller's


@contextmanager
def rare_collections() -> Iterator[None]:
    """The caller's own settings come back when the last such block ends, in whichever thread."""
    with _lock:
        _saved.append(gc.get_threshold())
        gc.set_threshold(*_THRESHOLDS)
    try:
        yield
    finally:
        with _lock:
            gc.set_threshold(*_saved.pop())
