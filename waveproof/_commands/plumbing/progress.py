"""A line on a terminal that says what a long command is doing."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS, _REFRESH_SECONDS = 0.5, 0.1


@contextmanager
def status_line(text: str, is_wanted: bool = True) -> Iterator[Callable[[str], None]]:
    """Call what this yields with each new text. A short command shows none, and imports nothing."""
    latest, is_done = [text], threading.Event()

    def show() -> None:
        if is_done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            while not is_done.wait(_REFRESH_SECONDS):
                status.update(Text(ascii(latest[0])[1:-1]))  # names come from the input

    shower = threading.Thread(target=show, daemon=True)
    if is_wanted and sys.stderr.isatty():
        shower.start()
    try:
        yield lambda text: latest.__setitem__(0, text)
    finally:
        is_done.set()
        if shower.ident is not None:
            shower.join()
