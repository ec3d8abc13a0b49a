"""Writes the solver's queries to files, so that another solver can answer them again."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, cast

from waveproof.specs.errors import Error

_Function = TypeVar("_Function", bound=Callable[..., object])

_folder: Path | None = None
_cache_clearers: list[Callable[[], None]] = []


def cached_answers(size: int) -> Callable[[_Function], _Function]:
    """An `lru_cache` for what asks the solver. Any other cache would hide queries from `record`."""

    def decorate(function: _Function) -> _Function:
        cached = lru_cache(maxsize=size)(function)
        _cache_clearers.append(cached.cache_clear)
        return cast(_Function, cached)

    return decorate


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"cannot create {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise Error(f"cannot write to {folder}")


def write(path: Path, text: str, status: str) -> None:
    """A whole script of the assertions in `text`, with the answer to expect."""
    save(path, f"(set-logic ALL)\n(set-info :status {status})\n{text}\n(check-sat)\n")


def save(path: Path, script: str) -> None:
    try:
        path.write_text(script)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None


def destination() -> Path | None:
    return _folder


def set_destination(folder: Path | None) -> None:
    """Where `record` writes from now on, in this process."""
    global _folder
    _folder = folder
    if folder is not None:
        for clear in _cache_clearers:
            clear()


@contextmanager
def recording(folder: Path | None) -> Iterator[None]:
    if folder is not None:
        make_folder(folder)
    before = _folder
    set_destination(folder)
    try:
        yield
    finally:
        set_destination(before)


def record(text: str, status: str) -> None:
    """A file is named for its content, so that several processes can share a folder."""
    if _folder is not None:
        digest = hashlib.sha256(text.encode()).hexdigest()[:20]
        write(_folder / f"{status}.{digest}.smt2", text, status)
