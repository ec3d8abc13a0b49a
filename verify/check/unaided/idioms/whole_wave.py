"""The restating of the idioms in which a wave's lanes act as one."""

from dataclasses import replace

from waveproof.specs.gcn.isa.instruction import Register
from waveproof.verify.check.gcn.code import CodeGraph
from waveproof.verify.check.unaided.idioms import scans, wave_spills
from waveproof.verify.check.unaided.idioms.first_lane import (
    RegionEntry,
    RegionExit,
    SingleLaneRegions,
)
from waveproof.verify.check.unaided.idioms.restating import HAVOC, forget_operands


class WaveIdioms:
    """A restating that records what it assumed, which the proof then has to show.

    `scans` and `steps` are by address, `combined` has the atomics that one lane does for all, and
    `slots` are those to which the whole wave spills, some through `resources`. `restated` has the
    address of each instruction that stands in for another.
    """

    def __init__(self) -> None:
        self.scans: dict[int, scans.Scan] = {}
        self.steps: dict[int, RegionEntry | RegionExit] = {}
        self.combined: set[int] = set()
        self.slots: set[int] = set()
        self.resources: set[Register] = set()
        self.restated: set[int] = set()

    def __call__(self, graph: CodeGraph) -> None:
        paths, target = graph.paths, graph.target
        graph.timed = replace(paths, code=dict(paths.code), successors=dict(paths.successors))
        graph.handlers = graph.handlers | {HAVOC: forget_operands}
        self.scans = scans.restate(paths, target)
        regions = SingleLaneRegions(paths, target)
        self.steps, self.combined = regions.steps, regions.accesses
        self.slots, self.resources = wave_spills.restate(paths, target)
        paths.code = dict(sorted(paths.code.items()))
        original = graph.timed.code
        self.restated = {at for at, use in paths.code.items() if use is not original.get(at)}
