"""What the compiler tells the checker about its code."""

from waveproof.backend.gcn.allocate import Allocation
from waveproof.backend.gcn.listing import CodeBlock
from waveproof.backend.gcn.machine import Function, MachineBlock
from waveproof.specs.witness import Cut, Holds, KernelWitness, Location

_MASKS = ("mask", "lane_mask")


def _holds(function: Function, allocation: Allocation, unit: int, live: bool) -> list[Holds]:
    found = []
    for kind, term in function.meaning.get(unit, ()):
        if live and unit in allocation.spilled:
            place = allocation.spilled[unit]
            location = Location("lane_mask", place.number) if kind == "mask" else place
        else:
            location = Location(kind, allocation.registers[unit])
        found.append(Holds(location, term))
    return found


def describe_code(
    witness: KernelWitness,
    function: Function,
    allocation: Allocation,
    needs: dict[MachineBlock, list[int]],
    bodies: dict[MachineBlock, CodeBlock],
    starts: dict[CodeBlock, int],
) -> None:
    """`bodies` are those that have code, and `needs` what is live at their starts."""
    held: dict[int, list[Holds]] = {}
    # A uniform truth value may be read from its first word alone. It is then no whole mask.
    last_word = function.target.mask_size - 1
    for block, listed in bodies.items():
        if block.source and listed in starts:
            for unit in needs[block]:
                if unit not in held:
                    held[unit] = _holds(function, allocation, unit, live=True)
            live = set(needs[block])
            at_cut = tuple(
                item
                for unit in needs[block]
                for item in held[unit]
                if item.location.kind not in _MASKS or unit + last_word in live
            )
            witness.cuts.append(Cut(starts[listed], block.source, at_cut))
    address_of = {}
    for listed in starts:
        for instruction in listed.instructions:
            address_of[id(instruction)] = address_of[id(instruction.second)] = instruction.address
    for block in function.blocks:
        for op in block.ops:
            address = address_of.get(id(op.instruction))
            if address is None or op.is_move:
                continue
            if op.covers:
                witness.covers[address] = op.covers
            for unit in op.defs:
                if unit not in function.variables and (
                    holds := _holds(function, allocation, unit, False)
                ):
                    witness.results[address] = (*witness.results.get(address, ()), *holds)
