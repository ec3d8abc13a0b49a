"""Evidence that a wave never ends: it comes back to an instruction as it was before.

Only the registers that steer it need be the same, so a sum may grow in the loop.
"""

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.sim.gcn.machine import Machine
from waveproof.verify.sim.gcn.registers import EXEC_WORDS
from waveproof.verify.sim.gcn.steps import PreparedInstruction

_LONGEST_CYCLE = 8  # in returns to one instruction
_HIDDEN_STATE = frozenset({"setreg", "getreg", "clock"})


class CycleFinder:
    """A tracer that raises `Error` on such evidence.

    It marks the target of a jump back, and holds each return against the mark. The marks lie ever
    further apart, so one falls within the cycle and lasts for all of it.
    """

    def __init__(self) -> None:
        self._since: list[PreparedInstruction] = []
        self._marked: dict[Term, Lanes] = {}
        self._running: Lanes = np.zeros(0, bool)
        self._last = self._returns = 0
        self._patience = 16

    def __call__(self, machine: Machine, step: PreparedInstruction) -> None:
        registers, address = machine.registers, machine.address
        has_jumped_back, self._last = address <= self._last, address
        is_plain = not step.is_indexed and step.action.special not in _HIDDEN_STATE
        if not (is_plain and np.array_equal(self._running, registers.running)):
            self._since = []
        if self._since and self._since[0] is step and self._returns < _LONGEST_CYCLE:
            self._returns += 1
            if self._repeats(machine):
                raise Error(
                    "the wave is back here with all that steers it unchanged, and never ends"
                )
        if has_jumped_back and is_plain and not 0 < len(self._since) < self._patience:
            self._patience *= 1 + bool(self._since)
            self._since, self._returns = [step], 0
            self._marked, self._running = dict(registers), registers.running
        elif self._since:
            self._since.append(step)

    def _repeats(self, machine: Machine) -> bool:
        registers = machine.registers
        needed, loads = _steering(self._since)
        writes = any(a.transfer.kind != "load" for step in self._since for a in step.accesses)
        if loads and (writes or not registers.running.all()):
            return False
        # One that is in neither was never touched.
        now = {name: registers[name] for name in needed if name in registers}
        return all(
            name in self._marked and np.array_equal(self._marked[name], value)
            for name, value in now.items()
        )


def _steering(steps: list[PreparedInstruction]) -> tuple[set[Term], bool]:
    """The registers that decide the way through `steps` over and over, and whether memory does."""
    at_start, loads = set(EXEC_WORDS), False
    while True:
        needed = set(at_start)
        for step in reversed(steps):
            written = {name for write in step.writes for name in write.registers}
            steers = step.action.target is not None or step.action.special == "jump"
            if steers or not needed.isdisjoint(written):
                # A write to a VGPR leaves the inactive lanes as they were.
                needed -= {name for name in written if not name.name.startswith("v")}
                programs = [step.values, step.args]
                programs += [p for each in step.accesses for p in (each.operands, each.buffer)]
                needed.update(EXEC_WORDS, *(program.variables for program in programs if program))
                needed.difference_update(*(each.results for each in step.accesses))
                needed.difference_update(
                    postorder([step.action.moved] if step.action.moved else [])
                )
                loads |= bool(step.accesses)
        if needed <= at_start:
            return at_start, loads
        at_start |= needed
