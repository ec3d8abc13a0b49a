"""The steps of a compile and of a proof, for any family of chips."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from waveproof._collector import rare_collections
from waveproof._family import CompileRequest, Loaded
from waveproof._inputs import LANGUAGES, read_file
from waveproof._targets import family_of_binary, family_of_chip, settle
from waveproof.backend.driving import Observer, unobserved
from waveproof.specs.assumptions import assumption
from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Module
from waveproof.verify.check.verdict import (
    Finding,
    KernelVerdict,
    Status,
    Verdict,
    both,
    not_understood,
)
from waveproof.verify.search.limits import DEFAULT_LIMITS, Limits

if TYPE_CHECKING:
    from concurrent.futures import Future

    from waveproof._report.links import Links
    from waveproof.specs.llvm.outline import Outline
    from waveproof.verify.refute.models import Question

    _Outcome = tuple[KernelVerdict, Links | None]

_Result = TypeVar("_Result")
_LONGEST_TIMEOUT = 1e9


def _untold(activity: str) -> None:
    pass


class _Narrator:
    """Tells which kernel is being worked on, and the stage that it has passed."""

    def __init__(self, verb: str, names: Sequence[str], tell: Callable[[str], None]) -> None:
        self._verb, self._names, self._tell, self._done = verb, names, tell, 0
        self.passed("")

    def passed(self, stage: str) -> None:
        if self._done < len(self._names):
            place = f"{self._names[self._done]}, kernel {self._done + 1} of {len(self._names)}"
            self._tell(f"{self._verb} {place}" + f", after {stage}" * bool(stage))

    def observing(self, observer: Observer | None) -> Observer:
        def observe(stage: str, text: Callable[[], str]) -> None:
            self.passed(stage)
            (observer or unobserved)(stage, text)

        return observe

    def counting(self, results: Iterable[_Result]) -> Iterator[_Result]:
        for result in results:
            self._done += 1
            self.passed("")
            yield result


@dataclass(frozen=True)
class ModuleSource:
    """IR and its libraries. The compiler and the checker each read them for themselves."""

    source: str | bytes
    libraries: tuple[str | bytes | Path, ...] = ()
    default_triple: str = ""
    trusted: tuple[str, ...] = ()
    name: str = "<input>"
    code_object_version: int | None = None  # for a module that states none
    headers: tuple[str, ...] = ()  # the further files that clang read

    @staticmethod
    def of(
        source: str | bytes | Path,
        request: CompileRequest,
        libraries: tuple[str | bytes | Path, ...] = (),
        clang_options: Sequence[str] = (),
    ) -> ModuleSource:
        triple = family_of_chip(request.mcpu).TRIPLE if request.mcpu else request.mtriple
        triple = request.mtriple if request.mtriple == "amdgcn" else triple
        plain = ModuleSource("", libraries, triple, code_object_version=request.code_object_version)
        if not isinstance(source, Path):
            return replace(plain, source=source)
        if language := LANGUAGES.get(source.suffix.lower()):
            from waveproof._clang import to_ir

            text, headers = to_ir(source, language, request, clang_options, bool(libraries))
            trusted = (assumption("clang", language=language),)
            name = f"the IR of {source}"
            return replace(plain, source=text, trusted=trusted, name=name, headers=headers)
        # Read once: the file may be a pipe, or may change between the compile and the proof.
        return replace(plain, source=read_file(source), name=str(source))

    def read(self, track_poison: bool = False, *, takes_functions: bool = False) -> Module:
        from waveproof.specs.llvm.reader import read_module

        return read_module(
            self.source,
            track_poison=track_poison,
            libraries=self.libraries,
            default_triple=self.default_triple,
            name=self.name,
            code_object_version=self.code_object_version,
            takes_functions=takes_functions,
        )


def load(binary: bytes, mcpu: str | None) -> Loaded:
    if mcpu:
        family_of_chip(mcpu)
    return family_of_binary(binary).load(binary, mcpu)


def request_for(
    binary: bytes, mcpu: str | None, mtriple: str | None, code_object_version: int | None = None
) -> CompileRequest:
    """The request that an existing object answers."""
    chip = load(binary, mcpu).mcpu
    request = CompileRequest(chip, mtriple or "", code_object_version=code_object_version)
    return settle(request, Module([]))


def build(
    program: ModuleSource,
    request: CompileRequest,
    *,
    verify: bool,
    jobs: int = 1,
    observer: Observer | None = None,
    with_witness: bool = False,
    timeout: float | None = None,
    tell: Callable[[str], None] = _untold,
) -> tuple[bytes, Callable[[], str], Verdict | None, tuple[str, ...]]:
    """The object, its listing, its verdict if `verify` is set, and what it leaves out of the IR."""
    module = program.read()
    if observer:
        observer("read", lambda: _show_module(module))
    request = settle(request, module)
    family, with_witness = family_of_chip(request.mcpu), verify or with_witness
    narrator = _Narrator("compiling", [kernel.name for kernel in module.kernels], tell)
    if is_alone := min(_checked_jobs(jobs), len(module.kernels)) < 2:
        each: Callable[..., Iterable[Any]] = map
    else:
        from waveproof._workers import spread

        each = partial(spread, jobs)
    after = narrator.observing(observer) if is_alone else unobserved
    built = family.build(
        module, request, with_witness, after, lambda *task: narrator.counting(each(*task))
    )
    if observer and not is_alone:
        observer("kernels", str)
    ignored = (not_understood(word) for kernel in module.kernels for word in kernel.unknown)
    warnings = (*module.notes, *dict.fromkeys(ignored))
    if family.TRIPLE.startswith("amdgcn") and not {"amdhsa", "amdpal"} & {
        *request.mtriple.split("-")
    }:
        warnings += (f"the triple {request.mtriple} names no OS, so amdhsa was taken",)
    if not verify:
        return built.binary, built.listing, None, warnings
    verdict = judge(
        program,
        built.binary,
        request.mcpu,
        jobs=jobs,
        observer=observer,
        timeout=timeout,
        tell=tell,
        strict=True,
    )
    kernels = dict(verdict.kernels)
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
    timeout: float | None = None,
    tell: Callable[[str], None] = _untold,
    strict: bool = False,
    only: Collection[str] | None = None,
    links: dict[str, Links] | None = None,
) -> Verdict:
    """Refinement and legality of every kernel or `only` of some, from the IR and the bytes alone.

    Each kernel has `timeout` seconds, in a process that can be stopped wherever it stands.
    `links` is given those of each kernel for which a witness was guessed.
    """
    _checked_jobs(jobs)
    if timeout is not None and not 0 < timeout < _LONGEST_TIMEOUT:
        raise Error(f"the time limit is {timeout} seconds, and must be above 0 and below 10^9")
    case = _Case(program, binary, mcpu, limits, strict)
    names = [name for name in case.judge.kernels if only is None or name in only]
    narrator = _Narrator("proving", names, tell)
    wants_links = links is not None

    def gathered(outcomes: Iterable[_Outcome]) -> Verdict:
        kernels = {}
        for name, (verdict, found) in zip(names, narrator.counting(outcomes), strict=True):
            kernels[name] = verdict
            if links is not None and found:
                links[name] = found
        return Verdict(kernels)

    if min(jobs, len(names)) == 1 and timeout is None:
        return gathered(case.outcome(n, wants_links, narrator.observing(observer)) for n in names)

    from waveproof._workers import Workers

    prepare = partial(_start_worker, program, binary, mcpu, limits, strict)
    with Workers(min(jobs, len(names)), prepare, timeout) as workers:
        futures = [workers.submit(_outcome_in_worker, name, wants_links) for name in names]
        verdict = gathered(_outcome(*each) for each in zip(names, futures, strict=True))
    if observer:
        observer("proofs", str)
    return verdict


def _outcome(name: str, future: Future[_Outcome]) -> _Outcome:
    from waveproof.verify.child import Died

    try:
        return future.result()
    except Died as death:
        rule, cause = (
            ("timeout", "ran out of time") if death.hung else ("worker", "lost its worker")
        )
        finding = Finding(Status.UNKNOWN, rule, f"the proof {cause}: {death}", name)
        return KernelVerdict(Status.UNKNOWN, findings=(finding,)), None


def _outline_of(program: ModuleSource) -> Outline:
    from waveproof.specs.llvm.prepare import prepare

    given = program.source, program.libraries, program.default_triple, program.name
    return prepare(*given, program.code_object_version)[0]


class _Case:
    """An object and the IR that it is held against."""

    def __init__(
        self, program: ModuleSource, binary: bytes, mcpu: str | None, limits: Limits, strict: bool
    ) -> None:
        from waveproof.verify.check.judge import Judge

        self.program, self.limits = program, limits
        self.loaded = load(binary, mcpu)
        self._outline = cache(partial(_outline_of, program))
        self.judge = Judge(
            program.read(takes_functions=True),
            self.loaded.code,
            self._outline,
            trusted=program.trusted,
            chip_was_chosen=bool(mcpu),
            strict=strict,
        )

    def outcome(self, name: str, wants_links: bool, observer: Observer | None = None) -> _Outcome:
        verdict = self.verdict(name, observer)
        guessed = self.loaded.guesses.pop(name, None)
        if not (guessed and wants_links):
            return verdict, None
        from waveproof._report.links import link

        return verdict, link(self.loaded.view(name), *guessed)

    def verdict(self, name: str, observer: Observer | None = None) -> KernelVerdict:
        questions: list[Question] = []  # where the search got stuck, which guides the refuter
        remarks: list[str] = []  # on a hunt that found nothing
        verdict = self.judge.verdict(
            name,
            lambda goal: self.loaded.search(goal, self.limits, questions),
            lambda: self._counterexample(name, questions, remarks),
            lambda stage: (observer or unobserved)(stage, str),
        )
        findings = list(verdict.findings)
        for number, finding in enumerate(findings):
            if remarks and finding.status == verdict.status == Status.UNKNOWN:
                findings[number] = replace(finding, message=f"{finding.message}\n{remarks.pop()}")
        return replace(verdict, findings=tuple(findings))

    def _counterexample(
        self, name: str, questions: list[Question], remarks: list[str]
    ) -> Finding | None:
        from waveproof.verify.refute.counterexamples import Hunt
        from waveproof.verify.refute.determinism import strict_kernel
        from waveproof.verify.refute.models import models

        if (kernel := strict_kernel(self._outline(), name)) is None:
            return None
        kernel.mcpu = self.loaded.mcpu
        hunt = Hunt(kernel, self.loaded.run, self.loaded.wave_size(name))
        if (found := hunt.find(models(questions))) is None:
            remarks.append(hunt.summary)
        return found


_worker_case: _Case


def _start_worker(
    program: ModuleSource, binary: bytes, mcpu: str | None, limits: Limits, strict: bool
) -> None:
    global _worker_case
    _worker_case = _Case(program, binary, mcpu, limits, strict)


@rare_collections()
def _outcome_in_worker(name: str, wants_links: bool) -> _Outcome:
    return _worker_case.outcome(name, wants_links)
