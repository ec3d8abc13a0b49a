"""The Evergreen and Northern Islands family, as the front door sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from waveproof._family import Built, CompileRequest, Loaded
from waveproof.backend.driving import Observer, Options, Spread
from waveproof.specs.errors import Error
from waveproof.specs.llvm.vocabulary import Treatment, treatment
from waveproof.specs.r600.chips import CHIPS
from waveproof.verify.check.verdict import KernelVerdict

if TYPE_CHECKING:
    from waveproof._report.view import KernelView
    from waveproof.backend.r600.pipeline import Record
    from waveproof.specs.ir.program import Module
    from waveproof.verify.check.legality.report import Places
    from waveproof.verify.check.unaided.goal import Goal
    from waveproof.verify.check.verdict import Finding
    from waveproof.verify.refute.models import Question
    from waveproof.verify.search.limits import Limits

TRIPLE = "r600--"
SUFFIX = ".o"


def chips() -> Mapping[str, str]:
    return {name: f"VLIW{4 + chip.has('trans_slot')}" for name, chip in CHIPS.items()}


def build(
    module: Module, request: CompileRequest, verify: bool, observer: Observer, spread: Spread
) -> Built:
    from waveproof.backend.r600.pipeline import compile_module

    if any(treatment(each) != Treatment.DROPPED for each in request.mattr.split(",") if each):
        raise Error(f"{request.mcpu} has no features to choose with --mattr")
    solver = None
    if request.optimize == 3:
        from waveproof.verify.search.r600_schedules import shorten

        solver = shorten
    chip = CHIPS[request.mcpu]
    options = Options(verify, observer, request.disable_passes)
    compiled = compile_module(module, chip, options, spread, solver)
    checks = {
        name: _second_opinion(name, record) for name, record in compiled.records.items() if verify
    }
    if verify:
        observer("cross-check", str)
    return Built(compiled.binary, compiled.assembly, checks)


def _second_opinion(name: str, record: Record) -> KernelVerdict:
    from waveproof.verify.check.r600.decisions import cross_check

    verdict = cross_check(name, record.decisions or {})
    shortest = {"clauses proved shortest": len(record.shortest)} if record.shortest else {}
    return replace(verdict, counts={**verdict.counts, **shortest})


def disassemble(binary: bytes, mcpu: str | None) -> str:
    from waveproof.specs.r600.encoding.listing import listing

    code = load(binary, mcpu).code
    return listing(code.chip, list(code.kernels.values()))


class LoadedR600(Loaded):
    def __init__(self, binary: bytes, mcpu: str | None) -> None:
        from waveproof.specs.r600.encoding.objects import read_object

        super().__init__(read_object(binary, mcpu))

    def legality(self, name: str, places: Places | None = None) -> KernelVerdict:
        from waveproof.verify.check.r600.legality import check_kernel

        return check_kernel(self.code, name)

    def assume_features(self, mattr: str) -> tuple[str, ...]:
        """These chips have none that can be set."""
        return ()

    def excerpt(self, names: Sequence[str]) -> str:
        from waveproof.specs.r600.encoding.listing import listing

        return listing(self.code.chip, [self.code.kernels[name] for name in names])

    def wave_size(self, name: str) -> int:
        return 64

    def search(self, goal: Goal, limits: Limits, questions: list[Question]) -> Finding | None:
        from waveproof.verify.search.r600 import search

        return search(goal, limits, questions)

    def view(self, name: str) -> KernelView:
        from waveproof._report.r600 import view

        return view(self.code, name)

    def run(self, name: str, *launch: Any, **options: Any) -> None:
        from waveproof.verify.sim.r600 import run

        if options.pop("variables", None):
            raise Error("an R600 object has no variables that the host can set")
        if options.pop("on_race", None):
            raise Error("an R600 object cannot be run for races: use `waveproof races` on its IR")
        options.pop("tracer", None)  # it follows only GCN code
        run(self.code, name, *launch, **options)


def load(binary: bytes, mcpu: str | None) -> Loaded:
    return LoadedR600(binary, mcpu)
