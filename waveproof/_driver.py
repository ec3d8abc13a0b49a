"""The steps of a compile and of a proof, for any family of chips."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from waveproof._collector import rare_collections
from waveproof._family import CompileRequest, Loaded
from waveproof._inputs import read_file
from waveproof._targets import family_of_binary, family_of_chip, settle
from waveproof.backend.driving import Observer, unobserved
from waveproof.specs.assumptions import assumption
from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Module
from waveproof.verify.check.verdict import (
    Finding,
    KernelVerdict,
    Verdict,
    both,
    not_understood,
)
from waveproof.verify.search.limits import DEFAULT_LIMITS, Limits

if TYPE_CHECKING:
    from waveproof.specs.llvm.outline import Outline
    from waveproof.verify.refute.models import Question


@dataclass(frozen=True)
class ModuleSource:
    """IR and its libraries. The compiler and the checker each read them for themselves."""

    source: str | bytes
    libraries: tuple[str | bytes | Path, ...] = ()
    default_triple: str = ""
    trusted: tuple[str, ...] = ()
    name: str = "<input>"

    @staticmethod
    def of(
        source: str | bytes | Path,
        request: CompileRequest,
        libraries: tuple[str | bytes | Path, ...] = (),
        clang_options: Sequence[str] = (),
    ) -> ModuleSource:
        triple = family_of_chip(request.mcpu).TRIPLE if request.mcpu else request.mtriple
        if not isinstance(source, Path):
            return ModuleSource(source, libraries, triple)
        if source.suffix == ".cl":
            from waveproof._opencl import to_ir

            text = to_ir(source, request, clang_options, bool(libraries))
            trusted = (assumption("clang", language="OpenCL C"),)
            return ModuleSource(text, libraries, triple, trusted, f"the IR of {source}")
        # Read once: the file may be a pipe, or may change between the compile and the proof.
        return ModuleSource(read_file(source), libraries, triple, name=str(source))

    def read(self) -> Module:
        from waveproof.specs.llvm.reader import read_module

        return read_module(
            self.source,
            libraries=self.libraries,
            default_triple=self.default_triple,
            name=self.name,
        )


def load(binary: bytes, mcpu: str | None) -> Loaded:
    if mcpu:
        family_of_chip(mcpu)
    return family_of_binary(binary).load(binary, mcpu)


def request_for(binary: bytes, mcpu: str | None, mtriple: str | None) -> CompileRequest:
    """The request that an existing object answers."""
    request = CompileRequest(load(binary, mcpu).mcpu, mtriple or "")
    return settle(request, Module([]))


def build(
    program: ModuleSource,
    request: CompileRequest,
    *,
    verify: bool,
    jobs: int = 1,
    observer: Observer | None = None,
    with_witness: bool = False,
) -> tuple[bytes, Callable[[], str], Verdict | None, tuple[str, ...]]:
    """The object, its listing, its verdict if `verify` is set, and what it leaves out of the IR."""
    module = program.read()
    if observer:
        observer("read", lambda: _show_module(module))
    request = settle(request, module)
    family, with_witness = family_of_chip(request.mcpu), verify or with_witness
    if min(_checked_jobs(jobs), len(module.kernels)) < 2:
        built = family.build(module, request, with_witness, observer or unobserved, map)
    else:
        from waveproof._workers import spread

        built = family.build(module, request, with_witness, unobserved, partial(spread, jobs))
        if observer:
            observer("kernels", str)
    ignored = (not_understood(word) for kernel in module.kernels for word in kernel.unknown)
    warnings = (*module.notes, *dict.fromkeys(ignored))
    if not verify:
        return built.binary, built.listing, None, warnings
    kernels = dict(judge(program, built.binary, request.mcpu, jobs=jobs, observer=observer).kernels)
    for name, checked in (built.checks or {}).items():
        kernels[name] = both(kernels[name], checked)
    return built.binary, built.listing, Verdict(kernels), warnings


def _checked_jobs(jobs: int) -> int:
    if jobs < 1:
        raise Error(f"the number of jobs is {jobs}, and must be at least 1")
    return jobs


def _show_module(module: Module) -> str:
    from waveproof.specs.ir.text import show_kernel

    return "\n".join(map(show_kernel, module.kernels))


def judge(
    program: ModuleSource,
    binary: bytes,
    mcpu: str | None,
    *,
    jobs: int = 1,
    limits: Limits = DEFAULT_LIMITS,
    observer: Observer | None = None,
) -> Verdict:
    """Refinement and legality of every kernel, from the IR and the bytes alone."""
    _checked_jobs(jobs)
    case = _Case(program, binary, mcpu, limits)
    names = list(case.judge.kernels)
    if min(jobs, len(names)) == 1:
        return Verdict({name: case.verdict(name, observer) for name in names})

    from waveproof._workers import pool

    prepare = partial(_start_worker, program, binary, mcpu, limits)
    with pool(min(jobs, len(names)), prepare) as workers:
        verdict = Verdict(dict(zip(names, workers.map(_verdict_in_worker, names), strict=True)))
    if observer:
        observer("proofs", str)
    return verdict


class _Case:
    """An object and the IR that it is held against."""

    def __init__(
        self, program: ModuleSource, binary: bytes, mcpu: str | None, limits: Limits
    ) -> None:
        from waveproof.verify.check.judge import Judge

        self.program, self.limits = program, limits
        self.loaded = load(binary, mcpu)
        self.judge = Judge(
            program.read(),
            self.loaded.code,
            lambda: self._outline,
            trusted=program.trusted,
            chip_was_chosen=bool(mcpu),
        )

    @cached_property
    def _outline(self) -> Outline:
        from waveproof.specs.llvm.prepare import prepare

        program = self.program
        return prepare(program.source, program.libraries, program.default_triple, program.name)[0]

    def verdict(self, name: str, observer: Observer | None = None) -> KernelVerdict:
        questions: list[Question] = []  # where the search got stuck, which guides the refuter

        return self.judge.verdict(
            name,
            lambda goal: self.loaded.search(goal, self.limits, questions),
            lambda: self._counterexample(name, questions),
            lambda stage: (observer or unobserved)(stage, str),
        )

    def _counterexample(self, name: str, questions: list[Question]) -> Finding | None:
        from waveproof.verify.refute.counterexamples import Hunt
        from waveproof.verify.refute.determinism import strict_kernel
        from waveproof.verify.refute.models import models

        if (kernel := strict_kernel(self._outline, name)) is None:
            return None
        return Hunt(kernel, self.loaded.run, self.loaded.wave_size(name)).find(models(questions))


_worker_case: _Case


def _start_worker(program: ModuleSource, binary: bytes, mcpu: str | None, limits: Limits) -> None:
    global _worker_case
    _worker_case = _Case(program, binary, mcpu, limits)


@rare_collections()
def _verdict_in_worker(name: str) -> KernelVerdict:
    return _worker_case.verdict(name)
