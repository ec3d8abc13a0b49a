"""Goes through the objects of many paths, so that one bad file costs only itself."""

from __future__ import annotations

import gc
import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import click

from waveproof._collector import rare_collections
from waveproof._commands.plumbing import files
from waveproof._objects.checking import CheckRequest, check_object
from waveproof._objects.containers import (
    HEAD_SIZE,
    NamedObject,
    files_in,
    is_container,
    objects_in,
    objects_in_file,
)
from waveproof._targets import families
from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.objects.elf import MAGIC
from waveproof.specs.objects.machines import answers_to
from waveproof.verify.check.verdict import Status, Verdict

SKIPPED, REFUSED = "skipped", "refused"


@dataclass(frozen=True)
class Outcome:
    """What became of one object. `status` is a `Status`, or it was skipped or refused.

    Where there is no `verdict`, `reason` says why. `path` is the file that holds it.
    """

    path: str
    name: str
    mcpu: str
    status: str
    verdict: Verdict | None = None
    reason: str = ""


@dataclass(frozen=True)
class Input:
    """A path from the command line. `data` holds one that can be read only once, as a pipe."""

    name: str
    head: bytes
    data: bytes | None = None

    @staticmethod
    def named(name: str) -> Input:
        if name != "-" and os.path.isdir(name):
            return Input(name, b"")
        if name == "-" or not os.path.isfile(name):
            data = files.read_input(name)
            return Input("<stdin>" if name == "-" else name, data[:HEAD_SIZE], data)
        try:
            with open(name, "rb") as file:
                return Input(name, file.read(HEAD_SIZE))
        except OSError as error:
            raise Error(f"cannot read {name}: {error.strerror}") from None

    @property
    def is_folder(self) -> bool:
        return self.data is None and os.path.isdir(self.name)

    @property
    def holds_many(self) -> bool:
        return self.is_folder or is_container(self.head)

    @property
    def is_text(self) -> bool:
        return not self.holds_many and not self.head.startswith(MAGIC)

    def read(self) -> bytes:
        return files.read_input(self.name) if self.data is None else self.data

    def paths(self) -> Iterable[Path]:
        return files_in(Path(self.name)) if self.is_folder else [Path(self.name)]


def is_batch(inputs: Sequence[Input]) -> bool:
    return len(inputs) > 1 or inputs[0].holds_many


def objects_of(
    source: Input, mcpu: str | None, for_any_chip: bool = False
) -> Iterator[tuple[str, NamedObject] | Outcome]:
    """Each object for a supported chip with its file, and an outcome for each that is not.

    With `mcpu`, the objects for other chips are left out.
    """
    for path in source.paths():
        if source.data is None:
            found = objects_in_file(path, is_required=not source.is_folder)
        else:
            found = objects_in(io.BytesIO(source.data), source.name)
        try:
            for each in found:
                if mcpu and each.mcpu and not answers_to(mcpu, each.mcpu, each.binary):
                    continue
                if reason := _why_skipped(each, for_any_chip):
                    yield Outcome(str(path), each.name, each.mcpu, SKIPPED, reason=reason)
                else:
                    yield str(path), each
        except Error as error:
            reason = str(error).removeprefix(f"{path}: ")
            yield Outcome(str(path), str(path), "", REFUSED, reason=reason)


def _why_skipped(found: NamedObject, for_any_chip: bool) -> str:
    if not found.binary.startswith(MAGIC):
        return "it is not machine code"
    is_known = not found.mcpu or any(found.mcpu in family.chips() for family in families())
    return "" if is_known or for_any_chip else f"{found.mcpu} is not supported"


@rare_collections()
def check_one(path: str, found: NamedObject, request: CheckRequest) -> Outcome | None:
    """None if it has no kernel of those that were asked for by name."""
    named = path, found.name, found.mcpu
    try:
        verdict = check_object(found.binary, request)
    except Unsupported as error:
        return Outcome(*named, Status.UNKNOWN, reason=str(error))
    except Error as error:
        return Outcome(*named, REFUSED, reason=str(error))
    finally:
        gc.collect(1)  # parsed debug information is large, and full of cycles
    if verdict.kernels:
        return Outcome(*named, verdict.status, verdict)
    return None if request.kernels else Outcome(*named, SKIPPED, reason="it holds no code")


def check_all(
    work: Iterable[tuple[str, NamedObject] | Outcome],
    request: CheckRequest,
    jobs: int,
    tell: Callable[[str], None],
) -> Iterator[Outcome]:
    """The outcomes come in the order of `work`, whatever the number of jobs."""
    if jobs > 1:
        yield from filter(None, _in_workers(work, request, jobs, tell))
        return
    for number, item in enumerate(work, 1):
        if isinstance(item, Outcome):
            yield item
        else:
            tell(f"checking object {number}: {item[1].name}")
            if outcome := check_one(*item, request):
                yield outcome


def _in_workers(
    work: Iterable[tuple[str, NamedObject] | Outcome],
    request: CheckRequest,
    jobs: int,
    tell: Callable[[str], None],
) -> Iterator[Outcome | None]:
    """Few objects are under way at once, since each is in memory until it is done."""
    from waveproof._workers import Workers
    from waveproof.verify.child import Died

    queue: deque[tuple[Outcome, Future[Outcome | None] | None]] = deque()

    def oldest() -> Outcome | None:
        fallback, future = queue.popleft()
        tell(f"checking {fallback.name}")
        return (
            fallback if future is None or isinstance(future.exception(), Died) else future.result()
        )

    with Workers(jobs) as workers:
        for item in work:
            if isinstance(item, Outcome):
                queue.append((item, None))
            else:
                path, found = item
                lost = Outcome(
                    path, found.name, found.mcpu, Status.UNKNOWN, None, "its worker died"
                )
                queue.append((lost, workers.submit(check_one, path, found, request)))
            while sum(future is not None for _, future in queue) > 2 * jobs:
                yield oldest()
        while queue:
            yield oldest()


def each_object(
    inputs: Sequence[Input], mcpu: str | None, for_any_chip: bool = False
) -> Iterator[NamedObject]:
    """For a command that prints objects. What is skipped is said on standard error."""
    for item in (item for source in inputs for item in objects_of(source, mcpu, for_any_chip)):
        if not isinstance(item, Outcome):
            yield item[1]
        elif item.status == REFUSED:
            raise Error(item.reason if item.name in item.reason else f"{item.name}: {item.reason}")
        else:
            click.echo(f"{item.name!r} is skipped: {item.reason}", err=True)
