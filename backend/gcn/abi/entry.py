"""The roots that a launch defines: registers at entry, arguments, and where things are."""

from collections.abc import Callable
from typing import NamedTuple

from waveproof.backend.gcn.abi.preloading import ask_for_preloading
from waveproof.backend.gcn.mir.machine import Function, Op, copy, part, words
from waveproof.backend.gcn.schedule.delays import SHORT_LATENCY
from waveproof.backend.gcn.select.intrinsics import define_intrinsic, select_intrinsic
from waveproof.backend.gcn.select.values import Values, constant
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import (
    FLAT_SCRATCH,
    PRIVATE_BASE,
    SHARED_BASE,
    TTMP,
    VCC,
    Constant,
    Register,
)
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Intrinsic
from waveproof.specs.objects.model import Descriptor
from waveproof.specs.terms.core import Term

_APERTURES = {inputs.LOCAL_APERTURE: SHARED_BASE, inputs.PRIVATE_APERTURE: PRIVATE_BASE}
_LONGEST_GAP = 3  # words that a load may read for nothing, between two that it needs
_FLAT_SCRATCH_FIELDS = (31 << 11 | 20, 31 << 11 | 21)  # all 32 bits of FLAT_SCR_LO and _HI


class AbiCode(NamedTuple):
    """The code that selection takes from a calling convention, once the inputs are defined."""

    scratch_prologue: Callable[[Values], list[Op]]
    define_intrinsic: Callable[[Values, Intrinsic], None]
    select_intrinsic: Callable[[Values, Intrinsic, int, int], None]


# Sets the function's descriptor and defines the roots, given whether scratch memory is used.
Convention = Callable[[Values, list[Term], bool], AbiCode]


def enter_kernel(values: Values, roots: list[Term], uses_scratch: bool) -> AbiCode:
    """The convention of a compute kernel."""
    function, kernel = values.function, values.graph.kernel
    descriptor = hsa.describe_kernel(kernel, function.target, roots, uses_scratch=uses_scratch)
    ask_for_preloading(descriptor, kernel, function.target, roots)
    function.descriptor = descriptor
    _define_registers(values, descriptor)
    _define_preloaded(values, descriptor)
    sizes = {"kernarg": descriptor["kernarg_size"], "dispatch": inputs.DISPATCH_PACKET_SIZE}
    offsets: dict[tuple[str, int], list[int]] = {}
    for term in values.graph.terms:
        if (
            term.op == "var"
            and term not in values.registers
            and (place := inputs.segment_place(term))
        ):
            offsets.setdefault((place[0], values.graph.block[term]), []).append(place[1])
    for (segment, block), wanted in offsets.items():
        _load_segment(values, segment, sorted(wanted), sizes[segment], block)
    define_surroundings(values)
    return AbiCode(_scratch_prologue, define_intrinsic, select_intrinsic)


def define_surroundings(values: Values) -> None:
    """The roots that no launch hands over."""
    function, builder, used = values.function, values.builders[0], values.graph.users
    if inputs.LANE_ID in used:
        _define_lane(values)
    for root, source in _APERTURES.items():
        if root in used:
            # Only a 64-bit read of an aperture gives its high word.
            pair = function.new("s", 2)
            builder.add([function.op("s_mov_b64", pair, Register("s", source, 2))])
            values.define(root, part(pair, 1))
    if inputs.DATA_POINTER not in used:
        return
    pointer = function.new("s", 2)
    values.define(inputs.DATA_POINTER, pointer)
    here = function.new("s", 2)
    ops, (low, high) = [function.op("s_getpc_b64", here)], words(here)
    if function.target.has(Feature.SHORT_PROGRAM_COUNTER):
        ops.append(function.op("s_sext_i32_i16", high := function.new("s"), part(here, 1)))
    for name, result, word in zip(
        ("s_add_u32", "s_addc_u32"), words(pointer), (low, high), strict=True
    ):
        ops.append(function.op(name, result, word, Constant(0, literal=True)))
    builder.add(ops)
    function.data_reference = [ops[0], *ops[-2:]]


def _define_registers(values: Values, descriptor: Descriptor) -> None:
    function = values.function
    for (kind, number), term in hsa.entry_registers(descriptor, function.target):
        if kind == "v":
            register = function.new("v")
            function.pinned[register.first] = number
            _define_ids(values, term.args[0], register)
            continue
        root = term.args[0] if term.op == "extract" else term
        if number >= TTMP:
            if root in values.graph.users:
                values.define(root, register := function.new("s"))
                values.builders[0].add([function.op("s_mov_b32", register, Register("s", number))])
        elif root not in values.registers:
            register = function.new("s", root.width // 32)
            function.pinned[register.first] = number
            values.define(root, register)


def _define_preloaded(values: Values, descriptor: Descriptor) -> None:
    """In pairs, so that a pointer needs no copy."""
    function, preloaded = values.function, hsa.preloaded_registers(descriptor)
    for pair in (preloaded[at : at + 2] for at in range(0, len(preloaded), 2)):
        register = function.new("s", len(pair))
        function.pinned[register.first] = pair[0].location.number
        for (_, root), word in zip(pair, words(register), strict=True):
            values.define(root, word)


def _define_ids(values: Values, ids: Term, register: Register) -> None:
    if ids.op != "concat":
        values.define_extended(ids, register)
        return
    function, builder = values.function, values.builders[0]
    for axis, root in enumerate(ids.args):
        if root in values.graph.users:
            field = function.new("v")
            values.define_extended(root, field)
            sources = [(register,), constant(10 * axis), constant(10)]
            builder.add([builder.alu("v_bfe_u32", [field], sources)])


def _define_lane(values: Values) -> None:
    function, builder = values.function, values.builders[0]
    low, lane = function.new("v"), function.new("v")
    # The second adds nothing in a wave of 32, but a proof takes a lane's number for any six bits.
    ops = [
        builder.alu("v_mbcnt_lo_u32_b32", [low], [constant(-1), constant(0)]),
        builder.alu("v_mbcnt_hi_u32_b32", [lane], [constant(-1), (low,)]),
    ]
    builder.add(ops)
    values.define_extended(inputs.LANE_ID, lane)


def _load_segment(values: Values, segment: str, wanted: list[int], size: int, block: int) -> None:
    function = values.function
    pointer = values.builders[block].register(
        "s", tuple(values.registers[inputs.SEGMENTS[segment]].values())
    )
    while wanted:
        start, count = _next_window(wanted, size)
        loaded = function.new("s", count)
        op = function.op(f"s_load_b{32 * count}", loaded, pointer, None, offset=start)
        op.early = function.target.has(Feature.XNACK)
        values.builders[block].add([op]).latency = SHORT_LATENCY
        while wanted and wanted[0] < start + 4 * count:
            offset = wanted.pop(0)
            values.define(inputs.segment_word(segment, offset), part(loaded, (offset - start) // 4))


def _next_window(wanted: list[int], size: int) -> tuple[int, int]:
    """The load that gets the most of the first words. It starts where pointers stay aligned."""
    start = wanted[0] & ~7
    best, best_count = (wanted[0], 1), 1
    for words_loaded in (2, 4, 8, 16):
        stop = start + 4 * words_loaded
        count = sum(offset < stop for offset in wanted[:16])
        if stop <= size and count > best_count and words_loaded - count <= max(count, _LONGEST_GAP):
            best, best_count = (start, words_loaded), count
    return best


def release_registers(function: Function) -> None:
    """Copy the launch's registers away at once, if an instruction demands registers by number."""
    if {function.pinned[unit] for unit in function.fixed & function.pinned.keys()} <= {VCC}:
        return
    for first in [unit for unit in function.pinned if unit not in function.fixed]:
        whole = function.tuple_of[first]
        launched = function.new(whole.file, whole.size)
        function.pinned[launched.first] = function.pinned.pop(first)
        function.blocks[0].opening += map(copy, words(whole), words(launched))


def _scratch_prologue(values: Values) -> list[Op]:
    """Tell the chip where the wave's scratch memory is, if the launch has not."""
    low, high = values.registers[hsa.SCRATCH_BASE].values()
    offset = values.registers[hsa.SCRATCH_WAVE_OFFSET][0]
    return set_flat_scratch(values.function, low, high, offset)


def set_flat_scratch(
    function: Function, low: Register, high: Register, offset: Register
) -> list[Op]:
    total = Register("s", FLAT_SCRATCH, 2)
    if not function.target.has(Feature.FLAT_SCRATCH_REGISTER):
        total = function.new("s", 2)
    ops = [
        function.op("s_add_u32", part(total, 0), low, offset),
        function.op("s_addc_u32", part(total, 1), high, Constant(0)),
    ]
    if not function.target.has(Feature.FLAT_SCRATCH_REGISTER):
        for field, word in zip(_FLAT_SCRATCH_FIELDS, words(total), strict=True):
            ops.append(function.op("s_setreg_b32", field, word))
    return ops
