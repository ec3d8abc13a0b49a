"""Branches, hardware registers, indexing by m0, and instructions that change no value."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import EXEC, M0, VCC, Constant, Instruction, Register
from waveproof.specs.gcn.meaning.context import SCC_LOCATION, Context, Handler
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones, signed

# Hardware registers, and the fields of MODE as offset and width.
MODE, SH_MEM_BASES, FLAT_SCR_LO, FLAT_SCR_HI = 1, 15, 20, 21
ROUNDING, SUBNORMALS, DX10_CLAMP, IEEE, INDEXING = (0, 4), (4, 4), (8, 1), (9, 1), (27, 1)

SHORT_ADDRESS_BITS = 48

_RELEASE_VGPRS = 3  # the message that lets a wave's registers go before its stores have ended

# Waits, hints and cache control matter to legality and to the memory model, but not to values.
_WITHOUT_EFFECT = """
    s_nop v_nop s_sleep s_wakeup s_setprio s_clause s_delay_alu s_set_inst_prefetch_distance
    s_waitcnt s_waitcnt_vscnt s_waitcnt_vmcnt s_waitcnt_expcnt s_waitcnt_lgkmcnt
    s_waitcnt_depctr s_wait_idle s_incperflevel s_decperflevel s_icache_inv s_dcache_inv
    s_dcache_inv_vol s_gl1_inv buffer_gl0_inv buffer_gl1_inv buffer_wbinvl1 buffer_wbinvl1_vol
    buffer_inv buffer_invl2 buffer_wbl2
    global_inv global_wb global_wbinv s_sleep_var s_wait_loadcnt s_wait_storecnt s_wait_dscnt
    s_wait_kmcnt s_wait_expcnt s_wait_samplecnt s_wait_bvhcnt s_wait_loadcnt_dscnt
    s_wait_storecnt_dscnt s_prefetch_data s_prefetch_data_pc_rel s_prefetch_inst
    s_prefetch_inst_pc_rel s_buffer_prefetch_data
"""

_CONDITIONS: dict[str, Callable[[Context], Term]] = {
    "s_branch": lambda cx: T.TRUE,
    "s_cbranch_scc0": lambda cx: T.not_(cx.state.read(SCC_LOCATION)),
    "s_cbranch_scc1": lambda cx: cx.state.read(SCC_LOCATION),
    "s_cbranch_vccz": lambda cx: T.eq(cx.whole_mask(VCC), 0),
    "s_cbranch_vccnz": lambda cx: T.ne(cx.whole_mask(VCC), 0),
    "s_cbranch_execz": lambda cx: T.eq(cx.whole_mask(EXEC), 0),
    "s_cbranch_execnz": lambda cx: T.ne(cx.whole_mask(EXEC), 0),
}

# For each move that m0 indexes: the plain move, and which of its operands are displaced.
_RELATIVE = {
    "s_movrels_b32": ("s_mov_b32", (1,)),
    "s_movrels_b64": ("s_mov_b64", (1,)),
    "s_movreld_b32": ("s_mov_b32", (0,)),
    "s_movreld_b64": ("s_mov_b64", (0,)),
    "v_movrels_b32": ("v_mov_b32", (1,)),
    "v_movreld_b32": ("v_mov_b32", (0,)),
    "v_movrelsd_b32": ("v_mov_b32", (0, 1)),
}


def _displaced(inst: Instruction, positions: tuple[int, ...], file: str, by: int) -> Instruction:
    operands = tuple(
        operand._replace(first=operand.first + by)
        if position in positions and isinstance(operand, Register) and operand.file == file
        else operand
        for position, operand in enumerate(inst.operands)
    )
    return replace(inst, operands=operands)


def resolve_relative(inst: Instruction, m0: int) -> Instruction:
    """The plain move that a `relative` one amounts to."""
    name, positions = _RELATIVE[inst.name]
    return replace(_displaced(inst, positions, name[0], m0), name=name)


def resolve_indexed(inst: Instruction, destinations: int, m0: int) -> Instruction:
    """What a vector ALU instruction amounts to while the INDEXING field of MODE is on."""
    places = (destinations, destinations + 1, destinations + 2, 0)
    positions = tuple(place for bit, place in enumerate(places) if m0 >> (12 + bit) & 1)
    return _displaced(inst, positions, "v", m0 & 0xFF)


def names_group_barrier(half: Instruction) -> bool:
    (number,) = half.operands
    return number in (-1, ones(16), Constant(ones(32)))


def _after(cx: Context) -> int:
    return cx.inst.address + (cx.inst.size or 4)


def _branch(condition: Callable[[Context], Term], cx: Context) -> None:
    cx.action.target = _after(cx) + 4 * signed(cx.immediate(0), 16)
    cx.action.condition = condition(cx)


def _link(cx: Context) -> None:
    cx.write(cx.inst.operands[0], cx.state.pc(_after(cx)))


def _get_address(cx: Context) -> None:
    bits = SHORT_ADDRESS_BITS if cx.state.target.has(Feature.SHORT_PROGRAM_COUNTER) else 64
    cx.write(cx.inst.operands[0], T.zext(T.extract(cx.state.pc(_after(cx)), 0, bits), 64))


def _half_of_barrier(special: str, cx: Context) -> None:
    if not names_group_barrier(cx.inst):
        raise cx.unsupported("another barrier than that of the work-group")
    cx.special(special)


def _jump(cx: Context) -> None:
    cx.special("jump", cx.read(cx.inst.operands[-1], 64))


def _swap(cx: Context) -> None:
    _link(cx)
    _jump(cx)


def _call(cx: Context) -> None:
    _link(cx)
    cx.special("jump", cx.state.pc(_after(cx) + 4 * signed(cx.immediate(1), 16)))


def _field(code: int) -> tuple[Term, Term, int]:
    """The register, offset and width that `hwreg(...)` encodes."""
    offset = code >> 6 & 31
    return T.const(code & 63, 32), T.const(offset, 32), min((code >> 11) + 1, 32 - offset)


def _get_register(cx: Context) -> None:
    register, offset, width = _field(cx.immediate(1))
    cx.write(cx.inst.operands[0], T.zext(cx.special_result("getreg", width, register, offset), 32))


def _set_register(cx: Context) -> None:
    register, offset, width = _field(cx.immediate(0))
    cx.special("setreg", register, offset, T.extract(cx.read(cx.inst.operands[1]), 0, width))


def _set_mode(cx: Context, field: tuple[int, int], value: int) -> None:
    offset, width = field
    cx.special("setreg", T.const(MODE, 32), T.const(offset, 32), T.const(value, width))


def _set_index(cx: Context, index: Term | None, operands: int | None) -> None:
    """m0 holds the index in its low byte, and from bit 12 which operands it applies to."""
    old = cx.read(Register("s", M0))
    fields = (
        T.extract(old if index is None else index, 0, 8),
        T.extract(old, 8, 4),
        T.extract(old, 12, 4) if operands is None else T.const(operands, 4),
        T.extract(old, 16, 16),
    )
    cx.write(Register("s", M0), T.concat(*fields))


def _indexing_on(cx: Context) -> None:
    _set_index(cx, cx.read(cx.inst.operands[0]), cx.immediate(1))
    _set_mode(cx, INDEXING, 1)


def _message(cx: Context) -> None:
    # On older chips this number is another message, and the only chips with it have `true16`.
    if cx.immediate(0) != _RELEASE_VGPRS or not cx.state.target.has(Feature.TRUE16):
        raise cx.unsupported(f"message {cx.immediate(0)}")


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_WITHOUT_EFFECT.split(), lambda cx: None),
    **{name: partial(_branch, condition) for name, condition in _CONDITIONS.items()},
    **dict.fromkeys(_RELATIVE, lambda cx: cx.special("relative", cx.read(Register("s", M0)))),
    "s_endpgm": lambda cx: cx.special("end"),
    "s_barrier": lambda cx: cx.special("barrier"),
    # A wave that waits as soon as it has signalled does one of the things that it may.
    "s_barrier_signal": partial(_half_of_barrier, "barrier"),
    "s_barrier_wait": partial(_half_of_barrier, ""),
    **dict.fromkeys(("s_trap", "s_sethalt", "s_code_end"), lambda cx: cx.special("trap")),
    "s_sendmsg": _message,
    "s_getpc_b64": _get_address,
    "s_setpc_b64": _jump,
    "s_swappc_b64": _swap,
    "s_call_b64": _call,
    "s_getreg_b32": _get_register,
    "s_setreg_b32": _set_register,
    "s_setreg_imm32_b32": _set_register,
    "s_round_mode": lambda cx: _set_mode(cx, ROUNDING, cx.immediate(0)),
    "s_denorm_mode": lambda cx: _set_mode(cx, SUBNORMALS, cx.immediate(0)),
    "s_set_gpr_idx_on": _indexing_on,
    "s_set_gpr_idx_off": lambda cx: _set_mode(cx, INDEXING, 0),
    "s_set_gpr_idx_idx": lambda cx: _set_index(cx, cx.read(cx.inst.operands[0]), None),
    "s_set_gpr_idx_mode": lambda cx: _set_index(cx, None, cx.immediate(0)),
}
