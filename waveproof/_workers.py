"""Processes that work on the kernels of one module, or on proofs."""

import io
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from signal import ITIMER_REAL
from typing import Any, TypeVar, cast

from waveproof._collector import rare_collections
from waveproof.specs.errors import Error
from waveproof.specs.terms.core import Term, intern, postorder
from waveproof.verify.check.smt import export
from waveproof.verify.child import Child, Died

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Workers(ThreadPoolExecutor):
    """Each thread has a child process, so one that dies or runs out of time costs only its task.

    The children are not of `multiprocessing`, so they start inside a process pool too, and never
    run the caller's script again. Each runs `prepare` first. `seconds` limits each task.
    """

    def __init__(
        self, jobs: int, prepare: Callable[[], None] | None = None, seconds: float | None = None
    ) -> None:
        super().__init__(jobs)
        self._start = prepare, export.destination()
        self._seconds = seconds or 0
        self._children: dict[int, Child] = {}

    def submit(
        self, function: Callable[..., _Result], /, *args: Any, **named: Any
    ) -> Future[_Result]:
        return super().submit(self._call, partial(function, *args, **named))

    def _call(self, task: Callable[[], _Result]) -> _Result:
        thread = threading.get_ident()
        if thread not in self._children:
            self._children[thread] = Child()
            task = partial(_started, *self._start, task)
        try:
            return cast(_Result, self._children[thread].call(task, (), self._seconds, ITIMER_REAL))
        except Exception:
            self._children.pop(thread).stop()  # it may have died, or not be prepared
            raise

    def __exit__(self, *exception: object) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        for child in list(self._children.values()):
            child.process.kill()
        self.shutdown()


def _started(
    prepare: Callable[[], None] | None, queries: Path | None, task: Callable[[], _Result]
) -> _Result:
    export.set_destination(queries)
    if prepare:
        prepare()
    return task()


def spread(
    jobs: int, work: Callable[[_Item], _Result], items: Sequence[_Item], /
) -> Iterator[_Result]:
    with Workers(min(jobs, len(items))) as workers:
        tasks = [_dumps((work, item)) for item in items]
        for task, future in zip(tasks, [workers.submit(_carry_out, t) for t in tasks], strict=True):
            if isinstance(future.exception(), Died):
                future = workers.submit(_carry_out, task)
            if isinstance(death := future.exception(), Died):
                raise Error(f"a worker was lost twice while it compiled one kernel: {death}")
            yield _loads(future.result())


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
