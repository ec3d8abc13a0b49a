"""The executor of a Dask cluster, for the commands that can spread their work."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

import click

from waveproof.specs.errors import Error

_CONNECT_SECONDS = 10

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Use the workers of this Dask scheduler."
)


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
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise Error(f"the Dask scheduler at {address} has no workers")
        yield client.get_executor(pure=False), threads
