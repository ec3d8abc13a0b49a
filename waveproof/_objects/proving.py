"""Holds each object of a folder against the IR that lies beside it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from waveproof._collector import rare_collections
from waveproof._driver import ModuleSource, judge, load, request_for
from waveproof._objects import batch
from waveproof._objects.batch import REFUSED, Input, Outcome
from waveproof._objects.checking import matching
from waveproof._objects.containers import NamedObject
from waveproof.specs.errors import Error, Unsupported
from waveproof.triton._cache import ir_beside
from waveproof.verify.check.verdict import Status
from waveproof.verify.search.limits import Limits

_NO_HURRY = 1e8  # seconds: a proof with a time limit has a process to itself


@dataclass(frozen=True)
class ProofRequest:
    """`kernels` are globs, and with none every kernel is meant."""

    mcpu: str | None
    kernels: tuple[str, ...]
    limits: Limits
    timeout: float | None
    jobs: int


def prove_all(folder: str, request: ProofRequest, tell: Callable[[str], None]) -> Iterator[Outcome]:
    def prove(item: tuple[str, NamedObject] | Outcome) -> Outcome | None:
        if isinstance(item, Outcome):
            return item
        tell(f"proving {item[1].name}")
        return _prove_one(*item, request)

    work = batch.objects_of(Input.named(folder), request.mcpu)
    if request.jobs == 1:
        yield from filter(None, map(prove, work))
        return
    with ThreadPoolExecutor(request.jobs) as threads:
        yield from filter(None, threads.map(prove, work))


@rare_collections()
def _prove_one(path: str, found: NamedObject, request: ProofRequest) -> Outcome | None:
    """None if it has no kernel of those that were asked for by name."""
    named, binary = (path, found.name, found.mcpu), found.binary
    timeout = request.timeout or (_NO_HURRY if request.jobs > 1 else None)
    try:
        if not (names := matching(load(binary, None).kernels, request.kernels)):
            return None
        if (ir := ir_beside(Path(path))) is None:
            return Outcome(*named, Status.UNKNOWN, reason="no .llir file lies beside it")
        program = ModuleSource.of(ir, request_for(binary, None, None))
        verdict = judge(program, binary, None, limits=request.limits, timeout=timeout, only=names)
    except Unsupported as error:
        return Outcome(*named, Status.UNKNOWN, reason=str(error))
    except Error as error:
        return Outcome(*named, REFUSED, reason=str(error))
    return Outcome(*named, verdict.status, verdict)
