"""Find a read of LDS that certainly meets a write which may not have landed.

This runs the first work-items of a one-dimensional group along the path that takes no conditional
branch, for as long as every lane is active. It knows the values that follow from constants and
ids, and says nothing where an address depends on others.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from waveproof.specs.gcn.isa.instruction import M0, Constant, Instruction, Operand, Register
from waveproof.specs.gcn.isa.opcodes import access_size, lds_offsets
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.counters import capacities
from waveproof.specs.gcn.timing.events import awaited, events
from waveproof.specs.gcn.timing.footprint import Footprint, register_bits
from waveproof.specs.objects.model import LoadedKernel
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.legality.report import Report

_WORD, _LOW24 = (1 << 32) - 1, (1 << 24) - 1
_MOST_ITEMS = 256

_OPERATIONS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("v_mov_b32", "s_mov_b32"), lambda a: a),
    **dict.fromkeys(("v_add_nc_u32", "s_add_u32", "s_add_i32"), lambda a, b: a + b),
    **dict.fromkeys(("v_sub_nc_u32", "s_sub_u32", "s_sub_i32"), lambda a, b: a - b),
    **dict.fromkeys(("v_mul_lo_u32", "s_mul_i32"), lambda a, b: a * b),
    **dict.fromkeys(("v_and_b32", "s_and_b32"), lambda a, b: a & b),
    **dict.fromkeys(("v_or_b32", "s_or_b32"), lambda a, b: a | b),
    **dict.fromkeys(("v_xor_b32", "s_xor_b32"), lambda a, b: a ^ b),
    "s_lshl_b32": lambda a, count: a << count % 32,
    "s_lshr_b32": lambda a, count: a >> count % 32,
    "v_lshlrev_b32": lambda count, a: a << count % 32,
    "v_lshrrev_b32": lambda count, a: a >> count % 32,
    "v_lshl_add_u32": lambda a, count, b: (a << count % 32) + b,
    "v_lshl_or_b32": lambda a, count, b: a << count % 32 | b,
    "v_mul_u32_u24": lambda a, b: (a & _LOW24) * (b & _LOW24),
}

_Values = list[int]  # one for each work-item
_Bytes = list[int]  # for each wave, a bit for each byte of LDS


class _Write(NamedTuple):
    instruction: Instruction
    places: _Bytes
    is_fill: bool


def fills_lds(use: Footprint) -> bool:
    """Whether it loads from memory straight into LDS, at an address in m0."""
    return bool(use.kinds & F.VMEM and use.reads & F.M0_BIT) and not (
        use.kinds & F.STORES or use.writes
    )


def accesses_lds(use: Footprint) -> bool:
    is_local = use.kinds & F.DS and "gds" not in use.instruction.modifiers
    return bool(is_local) and Trait.NO_MEMORY not in use.traits


def check_lds_order(paths: Paths, kernel: LoadedKernel, report: Report) -> None:
    group, target = _Group(kernel), kernel.target
    queues: dict[str, list[_Write | None]] = {counter: [] for counter in capacities(target)}
    crossed: list[_Write] = []  # what may have been pending at the latest barrier

    def pending() -> list[_Write]:
        return [write for queue in queues.values() for write in queue if write]

    for use in _first_path(paths):
        instruction, write = use.instruction, None
        for counter, count in awaited(instruction, target).items():
            del queues[counter][: max(len(queues[counter]) - count, 0)]
        if Trait.BARRIER in use.traits:
            crossed = pending()
        elif fills_lds(use):
            write = _Write(instruction, group.filled(instruction), True)
        elif accesses_lds(use) and Trait.NO_ADDRESS not in use.traits:
            if Trait.STORE in use.traits and not use.writes:
                write = _Write(instruction, group.touched(use), False)
            elif Trait.LOAD in use.traits and _meets(use, group, pending(), crossed, report):
                return
        for event in events(use, target):
            queues[event.counter].append(write)
            del queues[event.counter][: -capacities(target)[event.counter]]
        group.run(use)


def _first_path(paths: Paths) -> Iterator[Footprint]:
    address, seen = paths.entry, set()
    while address not in seen and address in paths.code:
        seen.add(address)
        use, following = paths.code[address], paths.successors[address]
        if use.writes & F.EXEC_BITS or use.traits & (Trait.SETS_INDEXING | Trait.INDEXED):
            return
        if use.instruction.name == "s_setvskip" or not following:
            return
        yield use
        address = following[-1]


def _meets(
    read: Footprint, group: "_Group", pending: list[_Write], crossed: list[_Write], report: Report
) -> bool:
    """A wave's own reads and stores of LDS stay in order, but its loads into LDS do not."""
    suspects = [("lds-before-wait", write) for write in pending if write.is_fill]
    suspects += [("lds-past-barrier", write) for write in crossed]
    places = group.touched(read) if any(write.places for _, write in suspects) else []
    for rule, write in suspects:
        for reader, wanted in enumerate(places):
            for writer, written in enumerate(write.places):
                if (reader == writer) == (rule == "lds-before-wait") and (both := wanted & written):
                    counters = report.target.chip.isa.counters
                    counter = counters.vector_load if write.is_fill else counters.lds
                    message = (
                        f"wave {reader} reads byte {(both & -both).bit_length() - 1} of LDS with "
                        f"{report.cite(read.instruction)}, while wave {writer} may still be "
                        f"writing it with {report.cite(write.instruction)}; wait for {counter} "
                        f"before the {'read' if reader == writer else 'barrier'}"
                    )
                    report.add(rule, message, read.instruction.address)
                    return True
    return False


class _Group:
    """The known registers of the first work-items, by their bits in a footprint."""

    def __init__(self, kernel: LoadedKernel) -> None:
        self.wave_size, self.lds = kernel.target.wave_size, kernel.target.chip.lds
        largest = kernel.metadata.get(".max_flat_workgroup_size", _MOST_ITEMS)
        self.size = min(kernel.metadata.get(".reqd_workgroup_size", [largest])[0], _MOST_ITEMS)
        self.values = {1 << F.FIRST_VGPR: list(range(self.size))} if kernel.descriptor else {}

    def _value(self, operand: Operand) -> _Values | None:
        if isinstance(operand, Constant):
            return [operand.bits] * self.size
        return self.values.get(register_bits([operand]))

    def run(self, use: Footprint) -> None:
        instruction, result = use.instruction, None
        is_plain = not (instruction.modifiers or instruction.second)
        sources = [self._value(operand) for operand in instruction.operands[1:]]
        known = [values for values in sources if values is not None]
        if is_plain and instruction.form in ("", "e32", "e64") and len(known) == len(sources):
            if operation := _OPERATIONS.get(instruction.name):
                result = [value & _WORD for value in map(operation, *known)]
            elif instruction.name == "v_readfirstlane_b32":
                result = [known[0][item - item % self.wave_size] for item in range(self.size)]
        self.values = {bit: values for bit, values in self.values.items() if not bit & use.writes}
        if result is not None and (bit := register_bits(instruction.operands[:1])):
            self.values[bit] = result

    def _by_wave(self, bases: _Values, offsets: Sequence[int], size: int) -> _Bytes:
        span, places = (1 << size) - 1, []
        for first in range(0, len(bases), self.wave_size):
            starts = {base + at for base in bases[first : first + self.wave_size] for at in offsets}
            places.append(reduce(or_, (span << at for at in starts if 0 <= at < self.lds), 0))
        return places

    def touched(self, use: Footprint) -> _Bytes:
        access = use.instruction
        bases = self._value(access.operands[bool(use.writes)])
        return self._by_wave(bases or [], lds_offsets(access), access_size(access.name))

    def filled(self, load: Instruction) -> _Bytes:
        """Each lane has a word or four, and writes at least its first byte."""
        stride = 16 if load.name.endswith(("b96", "b128", "x3", "x4")) else 4
        bases = self._value(Register("s", M0)) or []
        places = [base + stride * (item % self.wave_size) for item, base in enumerate(bases)]
        return self._by_wave(places, [load.modifiers.get("offset", 0)], 1)
