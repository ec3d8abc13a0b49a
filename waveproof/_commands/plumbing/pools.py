"""The executor of a Dask cluster, for the commands that can spread their work."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from typing import Any

import click

from waveproof.specs.errors import Error
from waveproof.verify.child import Died, Lost

_CONNECT_SECONDS = 10
_POLL_SECONDS, _EMPTY_POLLS = 1, 5  # a worker that restarts is away for a moment

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Use the workers of this Dask scheduler."
)


class _Cluster(Executor):
    """Each future ends: with `Died` if it killed its workers, or `Lost` if none can run it."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._pending: dict[Future[Any], Any] = {}
        self._lost = ""
        self.is_closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **named: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._pending[future] = None
        try:
            self._pending[future] = task = self._client.submit(function, *args, **named, pure=False)
            task.add_done_callback(lambda task: self._finish(future, task))
        except Exception as error:  # Dask has many ways to say that its scheduler is gone
            self._give_up(f"the Dask scheduler at {self._address} was lost: {error}")
        if self._lost:
            self._give_up(self._lost)
        return future

    def _finish(self, future: Future[Any], task: Any) -> None:
        from distributed import KilledWorker

        with suppress(InvalidStateError):
            try:
                future.set_result(task.result())
            except KilledWorker:
                future.set_exception(Died("each Dask worker that tried it was lost"))
            except BaseException as error:
                if task.status == "error":
                    future.set_exception(error)
                else:
                    self._give_up(f"the Dask scheduler at {self._address} was lost")
        self._pending.pop(future, None)

    def _watch(self) -> None:
        empty = 0
        while not self.is_closed.wait(_POLL_SECONDS) and not self._lost:
            try:
                asked = self._client.sync(
                    self._client.scheduler.ncores, callback_timeout=_CONNECT_SECONDS
                )
            except Exception:
                self._give_up(f"the Dask scheduler at {self._address} was lost")
            else:
                empty = 0 if asked else empty + 1
                if empty >= _EMPTY_POLLS:
                    self._give_up(f"the Dask scheduler at {self._address} has no workers left")

    def _give_up(self, reason: str) -> None:
        self._lost = self._lost or reason
        for future in list(self._pending):
            with suppress(InvalidStateError):
                future.set_exception(Lost(self._lost))


@contextmanager
def cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many tasks its workers can run at once."""
    try:
        from distributed import Client
    except ImportError:
        raise Error("--scheduler needs Dask: pip install distributed") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(f"cannot reach a Dask scheduler at {address}: {error}") from None
    executor = _Cluster(client, address)
    try:
        threads = sum(client.nthreads().values())
        if not threads:
            raise Error(f"the Dask scheduler at {address} has no workers")
        yield executor, threads
    finally:
        executor.is_closed.set()
        with suppress(OSError):
            client.close(timeout=_CONNECT_SECONDS)
