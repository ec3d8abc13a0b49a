"""Follow one lane through the wave's masks, to leave out the ways that no lane can take.

A wave may skip either arm of a divergent branch, but a lane that was active runs one of them.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import EXEC, Constant, Operand, Register
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.footprint import Footprint, register_bits

_LOGIC: dict[str, Callable[[bool, bool], bool]] = {
    "and": lambda a, b: a and b,
    "or": lambda a, b: a or b,
    "xor": lambda a, b: a != b,
    "and_not1": lambda a, b: a and not b,
    "or_not1": lambda a, b: a or not b,
}
# For each wave size: what an instruction makes of a lane's bits in its two sources. The second
# source of a `saveexec` is exec.
_OPERATIONS = {
    size: {
        f"s_{name}{suffix}_b{size}": logic
        for name, logic in (_LOGIC | {"mov": lambda a, _: a}).items()
        for suffix in ("", "_saveexec")
    }
    for size in (32, 64)
}


class LaneBits(NamedTuple):
    """The masks in which the lane's bit is known to be set, and clear, as sets of registers."""

    ones: int
    zeros: int

    def of(self, operand: Operand) -> tuple[bool, ...]:
        """The values that its bit may have in an operand."""
        if isinstance(operand, Constant) and operand.bits == 0:
            return (False,)
        if bits := register_bits([operand]):
            if bits & self.ones == bits:
                return (True,)
            if bits & self.zeros == bits:
                return (False,)
        return False, True

    def runs(self, target: Target) -> tuple[bool, ...]:
        """The values that its bit may have in exec."""
        return self.of(_exec(target))

    def without(self, bits: int) -> "LaneBits":
        return LaneBits(self.ones & ~bits, self.zeros & ~bits)

    def having(self, operand: Operand, value: bool) -> "LaneBits":
        bits = register_bits([operand]) & F.SCALARS
        ones, zeros = self.without(bits)
        return LaneBits(ones | bits, zeros) if value else LaneBits(ones, zeros | bits)


def _exec(target: Target) -> Register:
    return Register("s", EXEC, target.mask_size)


def active_lane(target: Target) -> LaneBits:
    return LaneBits(0, 0).having(_exec(target), True)


def ways_on(
    use: Footprint, successors: tuple[int, ...], known: LaneBits, target: Target
) -> Iterator[tuple[int, LaneBits]]:
    """Each address to which the lane's wave can go from `use`, and what is then known."""
    if known.runs(target) == (True,) and len(successors) == 2:
        taken, passed = successors
        only = {"s_cbranch_execz": passed, "s_cbranch_execnz": taken}.get(use.instruction.name)
        successors = successors if only is None else (only,)
    return product(successors, set(_after(use, known, target)))


def _after(use: Footprint, known: LaneBits, target: Target) -> Iterator[LaneBits]:
    """Where exec depends on a bit that is not known, each value of it is followed apart."""
    mask, operands = _exec(target), use.instruction.operands
    logic = _OPERATIONS[target.wave_size].get(use.instruction.name)
    if use.kinds & F.VALU and Trait.WRITES_EXEC in use.traits:  # a compare only takes lanes away
        yield from (known.without(use.writes).having(mask, v) for v in {False, *known.of(mask)})
    elif logic is None:
        yield known.without(use.writes)
    else:
        saves = Trait.WRITES_EXEC in use.traits
        first, second = operands[1], mask if saves else operands[-1]
        values = product(known.of(first), known.of(second))
        cases = [(a, b) for a, b in values if a == b or first != second]
        if use.writes & F.EXEC_BITS:
            for a, b in cases:
                after = known.having(first, a).having(second, b)
                yield (after.having(operands[0], b) if saves else after).having(mask, logic(a, b))
        elif len(results := {logic(a, b) for a, b in cases}) == 1:
            yield known.having(operands[0], results.pop())
        else:
            yield known.without(use.writes)
