"""The public functions. Each imports what it needs when it is called, to keep start-up short."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waveproof._collector import rare_collections
from waveproof._inputs import Binary, Source, as_source, read_binary
from waveproof.specs.errors import Error
from waveproof.verify.check.verdict import Status, Verdict
from waveproof.verify.search.limits import DEFAULT_LIMITS, Limits

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from waveproof._objects.containers import NamedObject
    from waveproof.verify.sim.local import Local

    KernelArgument = NDArray[Any] | np.generic | bytes | Local | None


class Compiled:
    """What `compile` returns. `verdict` is None unless a proof was asked for.

    `warnings` say what the object leaves out of the IR.
    """

    def __init__(
        self,
        binary: bytes,
        listing: Callable[[], str],
        verdict: Verdict | None,
        warnings: tuple[str, ...] = (),
    ) -> None:
        self.binary = binary
        self.verdict = verdict
        self.warnings = warnings
        self._listing = listing

    @cached_property
    def assembly(self) -> str:
        """The same code as text."""
        return self._listing()

    def __repr__(self) -> str:
        status = self.verdict.status if self.verdict else "not verified"
        return f"<Compiled: {len(self.binary)} bytes, {status}>"

    def __reduce__(self) -> tuple[object, ...]:
        return Compiled, (self.binary, self.assembly.__str__, self.verdict, self.warnings)


class VerificationError(Error):
    """Code was refuted, or a launch had a race. `verdict` says why."""

    def __init__(self, verdict: Verdict) -> None:
        faults = (f for f in verdict.findings if f.status == Status.REFUTED)
        cause = next((f": {fault.kernel}: {fault.message}" for fault in faults), "")
        super().__init__(f"the compiled code was refuted{cause}")
        self.verdict = verdict

    def __reduce__(self) -> tuple[object, ...]:
        return VerificationError, (self.verdict,)


@rare_collections()
def compile(
    source: Source,
    *,
    mcpu: str | None = None,
    mtriple: str | None = None,
    mattr: str | None = None,
    verify: bool = False,
    optimize: int = 2,
    link_bitcode: Iterable[Source] = (),
    jobs: int = 1,
    timeout: float | None = None,
    disable_passes: Iterable[str] = (),
) -> Compiled:
    """Compile LLVM IR, given as text, as the bytes of a file, or as a path.

    A path that ends in `.cl` or `.hip` goes through clang first. With `verify`, the bytes are
    proved against the IR, and a refutation raises `VerificationError`. A kernel whose proof takes
    more than `timeout` seconds is `unknown`.
    """
    from waveproof._driver import ModuleSource, build
    from waveproof._family import CompileRequest

    disabled = (disable_passes,) if isinstance(disable_passes, str) else tuple(disable_passes)
    request = CompileRequest(mcpu or "", mtriple or "", mattr or "", optimize, disabled)
    program = ModuleSource.of(as_source(source), request, tuple(map(as_source, link_bitcode)))
    built = Compiled(*build(program, request, verify=verify, jobs=jobs, timeout=timeout))
    if built.verdict and built.verdict.status == Status.REFUTED:
        raise VerificationError(built.verdict)
    return built


@rare_collections()
def validate(
    source: Source,
    binary: Binary,
    *,
    mcpu: str | None = None,
    mtriple: str | None = None,
    link_bitcode: Iterable[Source] = (),
    jobs: int = 1,
    timeout: float | None = None,
    budget: int = DEFAULT_LIMITS.budget,
    unroll: int = DEFAULT_LIMITS.unroll,
) -> Verdict:
    """Judge whether `binary`, from any compiler, is legal and does what the IR says.

    `budget` bounds the search for a proof of code that has no witness. A loop whose invariant is
    not found is followed for `unroll` trips.
    """
    from waveproof._driver import ModuleSource, judge, request_for

    data = read_binary(binary)
    request = request_for(data, mcpu, mtriple)
    program = ModuleSource.of(as_source(source), request, tuple(map(as_source, link_bitcode)))
    return judge(program, data, mcpu, jobs=jobs, limits=Limits(budget, unroll), timeout=timeout)


@rare_collections()
def check(
    binary: Binary, *, mcpu: str | None = None, strict: bool = False, allow: Iterable[str] = ()
) -> Verdict:
    """Judge legality alone: waits, hazards, operands and resources. It needs no IR.

    A disputed rule gives a warning, unless `strict`. So does each rule that is named in `allow`.
    """
    from waveproof._objects.checking import CheckRequest, check_object

    allowed = (allow,) if isinstance(allow, str) else tuple(allow)
    verdict = check_object(_one_object(binary, mcpu), CheckRequest(mcpu, "", strict, allowed))
    if not verdict.kernels:
        raise Error("the object holds no code")
    return verdict


def code_objects(path: str | os.PathLike[str]) -> Iterator[NamedObject]:
    """The code objects in an object, an offload bundle, a HIP library or program, or a folder.

    Each has a `name`, an `mcpu` and its `binary`, and is read only when its turn comes.
    """
    from waveproof._objects.containers import objects_in_path

    if not isinstance(path, str | os.PathLike):
        raise Error(f"expected a path, not {type(path).__name__}")
    return objects_in_path(Path(path))


def _one_object(binary: Binary, mcpu: str | None) -> bytes:
    from waveproof._objects.containers import only_object

    return only_object(read_binary(binary), mcpu)


def run(
    binary: Binary,
    kernel: str,
    global_size: Sequence[int],
    local_size: Sequence[int],
    args: Sequence[KernelArgument],
    *,
    mcpu: str | None = None,
    global_offset: Sequence[int] = (0, 0, 0),
    races: bool = False,
    max_steps: int | None = None,
    variables: Mapping[str, NDArray[Any]] | None = None,
) -> None:
    """Run a kernel in the simulator. Arrays among `args` are buffers, and are updated in place.

    So are those of `variables`, which give their contents to the global variables of their names.
    With `races`, a data race in this launch raises `VerificationError`.
    """
    from waveproof._driver import load
    from waveproof._launch import launch

    loaded, sizes = load(read_binary(binary), mcpu), (global_size, local_size, global_offset)
    given = {} if variables is None else variables
    verdict = launch(loaded, kernel, sizes, args, given, max_steps, races=races)
    if verdict.status == Status.REFUTED:
        raise VerificationError(verdict)


@rare_collections()
def check_races(
    source: Source,
    mcpu: str | None = None,
    local_size: Sequence[int] | None = None,
    *,
    mattr: str | None = None,
    link_bitcode: Iterable[Source] = (),
) -> Verdict:
    """Prove that no launch of the IR has a data race, or find one that has.

    With no `local_size`, a group may have any size that the IR allows.
    """
    from waveproof._driver import ModuleSource
    from waveproof._family import CompileRequest
    from waveproof._races import judge_races
    from waveproof._races.places import Places

    request = CompileRequest(mcpu or "", "", mattr or "")
    program = ModuleSource.of(as_source(source), request, tuple(map(as_source, link_bitcode)))
    return judge_races(program.read(), request, local_size, Places(program))


def assemble(
    text: Source,
    *,
    mcpu: str | None = None,
    mtriple: str | None = None,
    mattr: str | None = None,
    link: bool = False,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
) -> bytes:
    """Assemble GCN or RDNA text to a relocatable object, or with `link` to a loadable one."""
    from waveproof._inputs import read_text
    from waveproof.backend.mc import asm

    source = as_source(text)
    filename = str(source) if isinstance(source, Path) else "<input>"
    return asm.assemble(
        read_text(source, filename, "assembly"),
        mcpu=mcpu,
        mtriple=mtriple,
        mattr=mattr,
        link=link,
        include_dirs=[Path(folder) for folder in include_dirs],
        filename=filename,
    )


def disassemble(binary: Binary, *, mcpu: str | None = None) -> str:
    """The object as text. For GCN and RDNA, that text assembles to the same object."""
    from waveproof._targets import family_of_binary

    data = _one_object(binary, mcpu)
    return family_of_binary(data).disassemble(data, mcpu)


def read_metadata(binary: Binary) -> dict[str, Any]:
    """The object's HSA or PAL metadata, with integer register keys. Empty if it has none."""
    from waveproof.specs.objects.elf_reader import read_elf
    from waveproof.specs.objects.metadata import find_metadata

    return find_metadata(read_elf(_one_object(binary, None)))
