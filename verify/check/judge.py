"""The rule that makes a kernel's verdict out of its checks.

A kernel is `proved` only if its code refines its IR, the code is legal, the object as a whole
matches the module, and every word of the IR is understood. The search and the refuter are called
from here and are not trusted: what they return can only lower a verdict.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Kernel, Module
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.witness import KernelWitness
from waveproof.specs.witness.stored import unpack
from waveproof.verify.check.verdict import (
    Finding,
    KernelVerdict,
    Status,
    both,
    not_understood,
    ruled,
)

if TYPE_CHECKING:
    from waveproof.specs.llvm.outline import Outline
    from waveproof.specs.r600.program import CodeObject as R600Object
    from waveproof.verify.check.unaided.goal import Goal


class Checks(Protocol):
    """What the checker has for a family of chips. `code` is that family's kind of object."""

    ARCHITECTURE: str

    def learn(self, kernel: Kernel, code: Any) -> None:
        """Take from the IR what the object does not say about a launch."""

    def check_module(self, module: Module, code: Any) -> KernelVerdict: ...

    def check_kernel(
        self, kernel: Kernel, code: Any, witness: KernelWitness | None
    ) -> KernelVerdict: ...

    def check_legality(self, code: Any, name: str) -> KernelVerdict: ...


def checks_for(code: CodeObject | R600Object) -> Checks:
    """A proof imports only its own family."""
    if isinstance(code, CodeObject):
        from waveproof.verify.check import gcn

        return gcn
    from waveproof.verify.check import r600

    return r600


class Judge:
    """Holds an object against the module that it claims to implement.

    `outline` reads the same IR again, for a kernel with no witness. `trusted` names the steps that
    led to the IR. Unless `chip_was_chosen`, the IR may not name another chip than the object's.
    With `strict`, a disputed rule of legality refutes.
    """

    def __init__(
        self,
        module: Module,
        code: CodeObject | R600Object,
        outline: Callable[[], Outline],
        *,
        trusted: tuple[str, ...] = (),
        chip_was_chosen: bool = False,
        strict: bool = False,
    ) -> None:
        self._strict = strict
        self.kernels = {kernel.name: kernel for kernel in module.kernels}
        self._notes = [Finding(Status.PROVED, "left-out", note) for note in module.notes]
        self._witnesses: dict[str, KernelWitness] = {}
        try:
            self._witnesses = {} if code.witness is None else unpack(code.witness)
        except Error as error:
            self._notes.append(Finding(Status.PROVED, "witness", f"{error}; it was ignored"))
        if self._witnesses.keys().isdisjoint(self.kernels):
            # Only a witness that is used says that the chip and the wave size were chosen.
            code = replace(code, witness=None)
        self._code, self._outline, self._checks = code, outline, checks_for(code)
        self._trusted = trusted + module.trusted
        self._match(module, chip_was_chosen or code.witness is not None)
        for kernel in module.kernels:
            self._checks.learn(kernel, code)
        self._whole = self._checks.check_module(module, code)

    def _match(self, module: Module, chip_was_chosen: bool) -> None:
        mcpu = self._code.chip.name
        if module.triple and module.triple.partition("-")[0] != self._checks.ARCHITECTURE:
            raise Error(f"the IR is for {module.triple}, but the object is for {mcpu}")
        if module.mcpu not in ("", mcpu) and not chip_was_chosen:
            raise Error(
                f"the IR is for {module.mcpu}, but the object is for {mcpu};"
                f" pass --mcpu {mcpu} if that is meant"
            )
        for name in self.kernels:
            if name not in self._code.kernels:
                kind = "function" if module.kernels[0].callee else "kernel"
                raise Error(f"the object has no {kind} '{name}', which the IR defines")
        # An object keeps the functions that were inlined into those of the IR.
        for name in () if module.kernels[0].callee else self._code.kernels:
            if name not in self.kernels:
                raise Error(f"the IR has no kernel '{name}', which the object defines")

    def verdict(
        self,
        name: str,
        search: Callable[[Goal], Finding | None],
        refute: Callable[[], Finding | None],
        after_stage: Callable[[str], None] = lambda stage: None,
    ) -> KernelVerdict:
        """`search` tries guesses on a kernel with no witness, and says why none held.

        `refute` looks for a counterexample where refinement is left open.
        """
        kernel = self.kernels[name]
        if kernel.shader and name in self._witnesses and isinstance(self._code, CodeObject):
            from waveproof.verify.check.pal.proof import check_shader

            refinement = check_shader(kernel, self._code, self._witnesses.get(name))
        elif name in self._witnesses and not kernel.callee:
            refinement = self._checks.check_kernel(kernel, self._code, self._witnesses.get(name))
        else:
            from waveproof.verify.check.unaided.goal import Goal

            refinement = Goal(self._outline(), name, self._code).verdict(search)
        after_stage("refinement")
        if kernel.unknown:
            refinement = _doubted(refinement, kernel.unknown)
        legality = self._checks.check_legality(self._code, name)
        if refinement.status == Status.PROVED and not kernel.lacks_stack:
            legality = _without_dead_scratch(legality)
        verdict = both(both(refinement, self._whole), ruled(legality, self._strict))
        after_stage("legality")
        is_open = refinement.status in (Status.BOUNDED, Status.UNKNOWN)
        if is_open and not (kernel.shader or kernel.callee) and (found := refute()):
            verdict = both(KernelVerdict(Status.REFUTED, findings=(found,)), verdict)
        findings = sorted(verdict.findings, key=lambda finding: finding.status != Status.REFUTED)
        return replace(
            verdict,
            assumptions=tuple(dict.fromkeys(verdict.assumptions + self._trusted)),
            findings=tuple(replace(each, kernel=name) for each in (*self._notes, *findings)),
        )


def _without_dead_scratch(legality: KernelVerdict) -> KernelVerdict:
    """The doubt is whether a lane uses scratch memory where there is none. A proof says no."""
    doubt = ("scratch-size", Status.UNKNOWN)
    rest = (each for each in legality.findings if (each.rule, each.status) != doubt)
    return replace(legality, findings=tuple(rest))


def _doubted(refinement: KernelVerdict, words: tuple[str, ...]) -> KernelVerdict:
    """What the IR means is in doubt, so neither a proof nor a broken rule of it counts."""
    doubts = (Finding(Status.UNKNOWN, "not-understood", not_understood(word)) for word in words)
    return replace(refinement, status=Status.UNKNOWN, findings=tuple(doubts))
