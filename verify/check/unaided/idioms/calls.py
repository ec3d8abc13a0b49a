"""Code in which each call has a copy of its callee, so that every return has one goal.

A copy lies a multiple of 2 ** 64 above the original. No register can tell the two apart.
"""

from dataclasses import replace
from functools import cached_property

from waveproof.specs.gcn.isa.opcodes import footprint_of
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.legality.waits import check_waits
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.unaided.idioms import scans, wave_spills
from waveproof.verify.check.unaided.idioms.first_lane import Elections

_COPY = 1 << 64
_MAX_NESTING, _MAX_GROWTH = 16, 200_000


def original(address: int) -> int:
    return address % _COPY


class InlinedCode(Code):
    """Which jump is a return is a guess. The walk shows that each goes where the graph says."""

    wave_slots: set[int]  # see `wave_spills`
    scans: dict[int, scans.Scan]
    elections: Elections

    def _follow(self, image: CodeObject, kernel: LoadedKernel) -> Paths:
        paths = self._inlined(super()._follow(image, kernel), kernel)
        self._real = replace(paths, code=dict(paths.code), successors=dict(paths.successors))
        self.scans = scans.restate(paths, kernel.target)
        self.elections = Elections(paths, kernel.target)
        self.wave_slots = wave_spills.restate(paths, kernel.target)
        paths.code = dict(sorted(paths.code.items()))
        return paths

    @cached_property
    def idle_after(self) -> dict[int, frozenset[str]]:
        """Of the instructions that really run. Nothing is known after one that was added."""
        idle = check_waits(self._real, self.target, Report("", self.target, {}))
        return {address: idle.get(address, frozenset()) for address in self.uses}

    def _inlined(self, plain: Paths, kernel: LoadedKernel) -> Paths:
        if not plain.calls:
            return plain
        paths = Paths(plain.entry, calls=True)
        copies: dict[tuple[int, ...], int] = {(): 0}  # by the addresses that await a return
        stack: list[tuple[int, tuple[int, ...]]] = [(plain.entry, ())]
        while stack:
            address, callers = stack.pop()
            if (place := address + copies[callers]) in paths.code:
                continue
            inst, following = plain.code[address].instruction, plain.successors[address]
            paths.code[place] = footprint_of(replace(inst, address=place), kernel.target)
            if inst.name.startswith(("s_swappc", "s_call")):
                callers += (address + inst.size,)
            elif inst.name.startswith("s_setpc") and callers and callers[-1] in following:
                following, callers = callers[-1:], callers[:-1]
            if len(callers) > _MAX_NESTING or len(paths.code) > len(plain.code) + _MAX_GROWTH:
                raise Failure("calls", "there are too many calls to follow", address)
            shift = copies.setdefault(callers, len(copies) * _COPY)
            paths.successors[place] = tuple(each + shift for each in following)
            stack += [(each, callers) for each in following]
        paths.code = dict(sorted(paths.code.items()))
        return paths
