"""Processes that work on the kernels of one module."""

import io
import pickle
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

from waveproof._collector import rare_collections
from waveproof.specs.terms.core import Term, intern, postorder
from waveproof.verify.check.smt import export

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def pool(jobs: int, prepare: Callable[[], None] | None = None) -> ProcessPoolExecutor:
    """Spawned, since a fork is not safe while the caller has other threads."""
    return ProcessPoolExecutor(jobs, get_context("spawn"), _start, (prepare, export.destination()))


def _start(prepare: Callable[[], None] | None, queries: Path | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # on Ctrl-C, end with no traceback
    export.set_destination(queries)
    if prepare:
        prepare()


def spread(jobs: int, work: Callable[[_Item], _Result], items: Sequence[_Item], /) -> list[_Result]:
    with pool(min(jobs, len(items))) as workers:
        tasks = (_dumps((work, item)) for item in items)
        return [_loads(result) for result in workers.map(_carry_out, tasks)]


@rare_collections()
def _carry_out(task: bytes) -> bytes:
    work, item = _loads(task)
    return _dumps(work(item))


class _Pickler(pickle.Pickler):
    """Terms are too deep for pickle's recursion. Each goes as its new rows and its number."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._numbers: dict[Term, int] = {}

    def persistent_id(self, item: object) -> object:
        if not isinstance(item, Term):
            return None
        numbers, rows = self._numbers, []
        for term in postorder((item,), numbers):
            numbers[term] = len(numbers)
            args = [numbers[arg] for arg in term.args]
            rows.append((term.op, term.width, args, term.value, term.name))
        return rows, numbers[item]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._terms: list[Term] = []

    def persistent_load(self, sent: Any) -> Term:
        terms, (rows, number) = self._terms, sent
        for op, width, args, value, name in rows:
            terms.append(intern(op, width, tuple(terms[arg] for arg in args), value, name))
        return terms[int(number)]


def _dumps(item: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(item)
    return file.getvalue()


def _loads(data: bytes) -> Any:
    return _Unpickler(io.BytesIO(data)).load()
