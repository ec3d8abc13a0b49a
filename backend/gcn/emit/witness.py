"""What the compiler tells the checker about its code."""

from collections.abc import Iterable
from itertools import chain, filterfalse

from waveproof.backend.gcn.allocate.allocator import Allocation
from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.backend.gcn.mir.machine import UNPLACED
from waveproof.backend.gcn.select.inline_assembly import InlineAssembly, results_of
from waveproof.specs.witness import Cut, Holds, KernelWitness, Location


def _holds(allocation: Allocation, unit: int, live: bool) -> list[Holds]:
    found = []
    for kind, term in allocation.function.meaning.get(unit, ()):
        if live and unit in allocation.spilled:
            place = allocation.spilled[unit]
            location = Location("lane_mask", place.number) if kind == "mask" else place
        else:
            location = Location(kind, allocation.registers[unit])
        found.append(Holds(location, term))
    return found


def _with_whole_masks(held: dict[int, list[Holds]], units: list[int]) -> list[list[Holds]]:
    """A uniform truth value may be read from its first word alone, and the second then dies."""
    live = set(units)
    return [
        held[unit]
        if unit + 1 in live
        else [each for each in held[unit] if each.location.kind not in ("mask", "lane_mask")]
        for unit in units
    ]


def describe_code(
    witness: KernelWitness, allocation: Allocation, starts: dict[CodeBlock, int]
) -> None:
    function, needs = allocation.function, allocation.liveness.lane_needs()
    held: dict[int, list[Holds]] = {}
    for block, start in starts.items():
        if block.source:
            live = needs[block.source]
            for unit in filterfalse(held.__contains__, live):
                held[unit] = _holds(allocation, unit, live=True)
            lists: Iterable[list[Holds]] = map(held.__getitem__, live)
            if function.target.mask_size == 2:
                lists = _with_whole_masks(held, live)
            claims = tuple(chain.from_iterable(lists))
            witness.cuts.append(Cut(start, block.source, claims))
    for selected in function.blocks:
        for op in selected.ops:
            address = op.instruction.address
            if isinstance(assembly := op.instruction, InlineAssembly) and assembly.parsed:
                last = max(each.address for each in assembly.parsed)
                witness.results[last] = (*witness.results.get(last, ()), *results_of(assembly))
            if address == UNPLACED or op.is_move:
                continue
            if op.covers:
                witness.covers[address] = op.covers
            for unit in op.defs:
                if unit not in function.variables and (holds := _holds(allocation, unit, False)):
                    witness.results[address] = (*witness.results.get(address, ()), *holds)
