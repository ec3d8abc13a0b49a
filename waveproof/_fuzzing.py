"""The whole product, in the form in which the fuzzer drives it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from waveproof._api import assemble, check, disassemble, run
from waveproof._commands.run import parse_argument
from waveproof._driver import ModuleSource, judge, load
from waveproof._family import CompileRequest
from waveproof._gcn import target_for
from waveproof._launch import launch
from waveproof._races import judge_races
from waveproof._races.places import Places
from waveproof._targets import family_of_chip, settle
from waveproof.backend.driving import unobserved
from waveproof.specs.gcn.isa.chips import CHIPS
from waveproof.specs.ir.program import Module
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.check.verdict import KernelVerdict, Verdict, both
from waveproof.verify.fuzz.pairs.pair import PairLaunch
from waveproof.verify.fuzz.program import KERNEL, FuzzProgram

_LITERAL = re.compile(r"^\s*[sv]_(?:mov|mul|add|sub|fma|and|x?or)\w* .*?\b0x([0-9a-f]+)", re.M)
_ONE_GROUP = re.compile(rf"--kernel {KERNEL} --global (\d+) --local \1((?: [^ -]\S*)+)")


@dataclass
class Waveproof:
    mcpu: str
    triple: str
    wave_size: int
    mattr: str = ""
    validates: bool = True  # machine code, between the stages of a compile
    # What the last compile showed about its own decisions, which the bytes do not.
    _checks: dict[str, KernelVerdict] = field(default_factory=dict)

    @staticmethod
    def of(mcpu: str, mattr: str) -> Waveproof:
        request = settle(CompileRequest(mcpu, mattr=mattr), Module([]))
        wave_size = target_for(request).wave_size if request.mcpu in CHIPS else 64
        return Waveproof(request.mcpu, request.mtriple, wave_size, request.mattr)

    def compile(self, text: str) -> bytes:
        request = CompileRequest(self.mcpu, self.triple, self.mattr, validates=self.validates)
        module = ModuleSource(text).read()
        built = family_of_chip(self.mcpu).build(module, request, True, unobserved, map)
        self._checks = dict(built.checks or {})
        return built.binary

    def check(self, binary: bytes) -> Verdict:
        return check(binary, mcpu=self.mcpu, strict=True)

    def prove(self, text: str, binary: bytes) -> Verdict:
        kernels = dict(judge(ModuleSource(text), binary, self.mcpu, strict=True).kernels)
        return Verdict(kernels | {name: both(kernels[name], c) for name, c in self._checks.items()})

    def run(self, binary: bytes, program: FuzzProgram, args: Sequence[Any], steps: int) -> None:
        launching = KERNEL, (program.items,), (program.group_size,), args
        load(binary, self.mcpu).run(*launching, max_steps=steps)

    def launch(
        self, binary: bytes, items: int, args: Sequence[Any], variables: dict[str, Lanes]
    ) -> None:
        given = [arg.tobytes() if isinstance(arg, np.generic) else arg for arg in args]  # as bits
        run(binary, KERNEL, (items,), (items,), given, mcpu=self.mcpu, variables=variables)

    def check_races(self, text: str) -> Verdict:
        program, request = ModuleSource(text), CompileRequest(self.mcpu, mattr=self.mattr)
        return judge_races(program.read(), request, None, Places(program))

    def run_for_races(self, binary: bytes, items: int, args: Sequence[Any]) -> Verdict:
        sizes = (items,), (items,), (0,)
        return launch(load(binary, self.mcpu), KERNEL, sizes, args, {}, None, races=True)

    def launch_of(self, replay: Sequence[str]) -> PairLaunch | None:
        """A counterexample's launch, if it is one work-group with nothing but arguments."""
        found = _ONE_GROUP.fullmatch(" ".join(replay))
        if not found or "null" in replay:
            return None
        values = map(parse_argument, found[2].split())
        args = [np.frombuffer(v, np.uint32)[0] if isinstance(v, bytes) else v for v in values]
        return PairLaunch(int(found[1]), args, {})

    def nudged(self, binary: bytes, nudge: int) -> bytes:
        """The code with one literal of its arithmetic a little off, and with no witness."""
        text = disassemble(binary)
        if literals := list(_LITERAL.finditer(text)):
            found = literals[nudge // 4 % len(literals)]
            value = (int(found[1], 16) + (1, -1, 2, -2)[nudge % 4]) % (1 << 32)
            text = f"{text[: found.start(1)]}{value:x}{text[found.end(1) :]}"
        return assemble(text, mcpu=self.mcpu, link=True)
