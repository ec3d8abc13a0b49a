"""Find LDS accesses that certainly lie beyond what the descriptor allocates.

An address in a register is known only as a range, and only within straight code. So this finds
the accesses that are out of bounds in every lane, and says nothing about the others.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import chain

from waveproof.specs.assumptions import assumption
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Constant, Operand
from waveproof.specs.gcn.isa.opcodes import access_size, lds_offsets
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.footprint import Footprint, register_bits
from waveproof.specs.objects.model import LoadedKernel
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.legality.report import Report

_DYNAMIC_ARGUMENTS = ("dynamic_shared_pointer", "hidden_dynamic_lds_size")

_Range = tuple[int, int]
_WORD = (1 << 32) - 1
_ANYTHING = 0, _WORD
_ITEM_IDS = 0, 1023  # the same if v0 packs three ids, so long as only x is enabled


def _shifted(value: _Range, amount: _Range) -> _Range:
    return (value[0] << amount[0], value[1] << amount[1]) if amount[1] < 32 else _ANYTHING


def _sum(first: _Range, second: _Range) -> _Range:
    return first[0] + second[0], first[1] + second[1]


_RESULTS: dict[str, Callable[..., _Range]] = {
    "v_mov_b32": lambda value: value,
    "v_lshlrev_b32": lambda amount, value: _shifted(value, amount),
    "v_lshl_add_u32": lambda value, amount, addend: _sum(_shifted(value, amount), addend),
    "v_add_nc_u32": _sum,
    "v_and_b32": lambda first, second: (0, min(first[1], second[1])),
}


def check_local_memory(paths: Paths, kernel: LoadedKernel, report: Report) -> None:
    size = kernel.descriptor["group_segment_fixed_size"]
    kinds = [argument.get(".value_kind") for argument in kernel.metadata.get(".args", ())]
    is_dynamic = kernel.has_dynamic_lds or any(kind in _DYNAMIC_ARGUMENTS for kind in kinds)
    if is_dynamic or not paths.of_kind(F.DS):
        return
    needed, culprit = size, None
    for use, ranges in _accesses(paths, kernel):
        if (end := _least_end(use, ranges)) > needed:
            needed, culprit = end, use.instruction
    if culprit is None:
        return
    message = (
        f"{report.cite(culprit)} needs at least {needed} bytes of LDS, but the descriptor "
        f"has {size}; raise `.amdhsa_group_segment_fixed_size`, or if the launch adds dynamic "
        "LDS, list `hidden_dynamic_lds_size` among the arguments"
    )
    if kernel.has_source:
        report.add("lds-size", message, culprit.address)
    elif size:
        report.doubted("dynamic-lds", message, culprit.address)
    else:  # as in all of Triton's kernels, which list no hidden argument for it
        report.assumptions[assumption("launch-lds")] = None


def _accesses(paths: Paths, kernel: LoadedKernel) -> Iterator[tuple[Footprint, dict[int, _Range]]]:
    """Each access, with the known ranges by the bit of a register."""
    joins, ranges = paths.joins(), dict[int, _Range]()
    behind: list[Footprint] = []  # what has run since `ranges` was brought up to date
    for address, use in paths.code.items():
        if address in joins:
            ranges, behind = _at_entry(paths, kernel) if address == paths.entry else {}, []
        if use.kinds & F.DS:
            ranges, behind = reduce(_after, behind, ranges), []
            yield use, ranges
        if use.writes & F.VECTORS:
            behind.append(use)


def _at_entry(paths: Paths, kernel: LoadedKernel) -> dict[int, _Range]:
    if paths.entry in chain.from_iterable(paths.successors.values()):
        return {}
    packs = (
        kernel.target.has(Feature.PACKED_ITEM_IDS) and kernel.descriptor["system_vgpr_workitem_id"]
    )
    return {} if packs else {1 << F.FIRST_VGPR: _ITEM_IDS}


def _range(operand: Operand, ranges: dict[int, _Range]) -> _Range:
    if isinstance(operand, Constant):
        return operand.bits, operand.bits
    return ranges.get(register_bits([operand]), _ANYTHING)


def _after(ranges: dict[int, _Range], use: Footprint) -> dict[int, _Range]:
    if not (ranges or use.instruction.second or use.instruction.name in _RESULTS):
        return ranges
    kept = {bit: known for bit, known in ranges.items() if not bit & use.writes}
    for half in filter(None, (use.instruction, use.instruction.second)):
        if half.name in _RESULTS and not half.modifiers and half.form in ("e32", "e64", "dual"):
            destination, *sources = half.operands
            low, high = _RESULTS[half.name](*(_range(source, ranges) for source in sources))
            if high < _WORD:
                kept[register_bits([destination])] = low, high
    return kept


def _least_end(use: Footprint, ranges: dict[int, _Range]) -> int:
    """The fewest bytes that hold this access in any lane."""
    access = use.instruction
    if Trait.NO_MEMORY in use.traits or "gds" in access.modifiers:
        return 0
    if Trait.NO_ADDRESS in use.traits:
        return 4
    size, offset = access_size(access.name), max(lds_offsets(access))
    low, high = _range(access.operands[bool(use.writes)], ranges)
    # The sum wraps, so a base that may be negative says nothing about where the access starts.
    return size if high + offset > _WORD or high == _WORD else low + offset + size
