"""The whole product, in the form in which the fuzzer drives it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from waveproof._api import check
from waveproof._driver import Program, judge
from waveproof._gcn import target_for
from waveproof._targets import Request, family_of_chip, settle
from waveproof.backend.driving import unobserved
from waveproof.specs.gcn.chips import CHIPS
from waveproof.specs.ir.program import Module
from waveproof.specs.objects.reader import read_code_object
from waveproof.specs.r600.objects import read_object
from waveproof.verify.fuzz.program import KERNEL
from waveproof.verify.fuzz.program import Program as Generated
from waveproof.verify.sim import launch, r600
from waveproof.verify.verdict import KernelVerdict, Verdict, both


@dataclass
class Waveproof:
    mcpu: str
    triple: str
    wave_size: int
    mattr: str = ""
    # What the last compile showed about its own decisions, which the bytes do not.
    _checks: dict[str, KernelVerdict] = field(default_factory=dict)

    @staticmethod
    def of(mcpu: str, mattr: str) -> Waveproof:
        request = settle(Request(mcpu, mattr=mattr), Module([]))
        wave_size = target_for(request, Module([])).wave_size if mcpu in CHIPS else 64
        return Waveproof(mcpu, request.mtriple, wave_size, mattr)

    def compile(self, text: str) -> bytes:
        request = Request(self.mcpu, self.triple, self.mattr)
        module = Program(text).read()
        built = family_of_chip(self.mcpu).build(module, request, True, unobserved, map)
        self._checks = dict(built.checks or {})
        return built.binary

    def check(self, binary: bytes) -> Verdict:
        return check(binary, mcpu=self.mcpu)

    def prove(self, text: str, binary: bytes) -> Verdict:
        kernels = dict(judge(Program(text), binary, self.mcpu).kernels)
        return Verdict(kernels | {name: both(kernels[name], c) for name, c in self._checks.items()})

    def run(self, binary: bytes, program: Generated, args: Sequence[Any], steps: int) -> None:
        launching = KERNEL, (program.items,), (program.group_size,), args
        if self.mcpu in CHIPS:
            launch.run(read_code_object(binary, self.mcpu), *launching, max_steps=steps)
        else:
            r600.run(read_object(binary, self.mcpu), *launching, max_steps=steps)
