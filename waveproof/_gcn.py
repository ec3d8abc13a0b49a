"""The GCN and RDNA family, as the front door sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from waveproof._family import Built, CompileRequest, Loaded
from waveproof.backend.driving import Observer, Options, Spread
from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.gcn.isa.chips import CHIPS, Target, asked_features
from waveproof.specs.gcn.isa.features import Feature

if TYPE_CHECKING:
    from waveproof._report.view import KernelView
    from waveproof.specs.ir.program import Kernel, Module
    from waveproof.specs.objects.source_lines import SourceLines
    from waveproof.verify.check.legality.report import Places
    from waveproof.verify.check.unaided.goal import Goal
    from waveproof.verify.check.verdict import Finding, KernelVerdict
    from waveproof.verify.refute.models import Question
    from waveproof.verify.search.limits import Limits
    from waveproof.verify.sim.gcn.steps import PreparedCode

TRIPLE = "amdgcn-amd-amdhsa"
PAL_TRIPLE = "amdgcn-amd-amdpal"
SUFFIX = ".hsaco"


def chips() -> Mapping[str, str]:
    return {
        name: f"{chip.isa.title}, " + ("wave32 or wave64" if chip.has(Feature.WAVE32) else "wave64")
        for name, chip in CHIPS.items()
    }


def target_for(request: CompileRequest, kernel: Kernel | None = None) -> Target:
    chip, asked = CHIPS[request.mcpu], asked_features(request.mattr)
    stated = kernel.features_on(chip.name) if kernel else {}
    plain = Target(chip, chip.wave_size, is_pal="amdpal" in request.mtriple.split("-"))
    return plain.with_features({n: on for n, on in stated.items() if n not in asked} | asked)


def targets_of(request: CompileRequest, module: Module) -> list[Target]:
    """One for each kernel. An object states its settings once, so all kernels get any one's."""
    targets = [target_for(request, kernel) for kernel in module.kernels]
    settings = {item for target in targets for item in target.settings.items()}
    if len(settings) > len(dict(settings)):
        raise Error("the kernels ask for opposite settings of xnack or sramecc")
    if len({target.wave_size for target in targets}) > 1:
        raise Error("the kernels ask for different wave sizes: choose one with --mattr")
    return [target.with_features(dict(settings)) for target in targets]


def _is_for_pal(module: Module, triple: str) -> bool:
    """Kernels are compiled for amdhsa, and shaders for amdpal."""
    parts = triple.split("-")
    if "mesa3d" in parts:
        raise Unsupported(f"cannot compile for {triple}: only for {TRIPLE} and {PAL_TRIPLE}")
    for kernel in module.kernels:
        if bool(kernel.shader) != ("amdpal" in parts):
            what, needed = ("shader", PAL_TRIPLE) if kernel.shader else ("kernel", TRIPLE)
            cause = f"@{kernel.name} is a {what}, and needs the triple {needed}"
            raise Unsupported(f"cannot compile for {triple}: {cause}")
    return "amdpal" in parts


def build(
    module: Module, request: CompileRequest, verify: bool, observer: Observer, spread: Spread
) -> Built:
    if _is_for_pal(module, request.mtriple):
        from waveproof.backend.gcn.amdpal import compile_module
    else:
        from waveproof.backend.gcn.amdhsa import compile_module

    options = Options(verify, observer, request.disable_passes, request.validates)
    compiled = compile_module(module, targets_of(request, module), options, spread)
    return Built(compiled.binary, compiled.assembly)


def disassemble(binary: bytes, mcpu: str | None) -> str:
    from waveproof.backend.mc import asm

    return asm.disassemble(binary, mcpu)


class LoadedGcn(Loaded):
    def __init__(self, binary: bytes, mcpu: str | None) -> None:
        from waveproof.specs.objects.reader import read_code_object

        super().__init__(read_code_object(binary, mcpu, may_import=True))
        self._binary = binary
        self._prepared: dict[str, PreparedCode] = {}

    def legality(self, name: str, places: Places | None = None) -> KernelVerdict:
        from waveproof.verify.check.legality import check_kernel

        self.code.require_linked()
        return check_kernel(self.code, name, places)

    def assume_features(self, mattr: str) -> tuple[str, ...]:
        """Only a descriptor records the wave size and the mode of a work-group."""
        from waveproof.specs.assumptions import assumption

        asked, is_relied_on = asked_features(mattr), False
        settings = {name: is_on for name, is_on in asked.items() if name in ("xnack", "sramecc")}
        for kernel in self.code.kernels.values():
            stated, features = kernel.target, settings if kernel.descriptor else asked
            kernel.target = stated.with_features(features | stated.settings)
            is_relied_on |= stated.may_replay and not kernel.target.may_replay
        return (assumption("xnack-off"),) * is_relied_on

    def excerpt(self, names: Sequence[str]) -> str:
        from waveproof.backend.mc.asm.excerpt import kernel_text

        return "\n".join(kernel_text(self.code, self.code.kernels[name]) for name in names)

    def wave_size(self, name: str) -> int:
        return int(self.code.kernels[name].target.wave_size)

    def search(self, goal: Goal, limits: Limits, questions: list[Question]) -> Finding | None:
        from waveproof.verify.search.gcn import Search

        obstacle = (search := Search(goal, limits, questions)).run()
        if recorder := search.recorder:
            self.guesses[goal.kernel.name] = recorder.attempt.source.kernel, recorder.witness
        return obstacle

    def view(self, name: str) -> KernelView:
        from waveproof._report.gcn import view

        return view(self.code, name)

    def run(self, name: str, *launch: Any, **options: Any) -> None:
        from waveproof.verify.sim.gcn.steps import PreparedCode
        from waveproof.verify.sim.launch import run

        self.code.require_linked()
        if isinstance(name, str) and name in self.kernels:
            fresh = PreparedCode(self.code, self.code.kernels[name], self._locate)
            options.setdefault("prepared", self._prepared.setdefault(name, fresh))
        run(self.code, name, *launch, locate=self._locate, **options)

    @cached_property
    def _lines(self) -> SourceLines:
        from waveproof.specs.objects.source_lines import SourceLines

        return SourceLines(self._binary)

    def _locate(self, address: int) -> str:
        return str(self._lines.at(address) or "")


def load(binary: bytes, mcpu: str | None) -> Loaded:
    return LoadedGcn(binary, mcpu)
