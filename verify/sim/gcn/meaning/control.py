"""Clocks, the debugger's instructions, skipped vector code, and moves with two indices."""

from dataclasses import replace

from waveproof.specs.gcn.isa.instruction import M0, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning import control
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.integers import bits_at
from waveproof.specs.terms import build as T
from waveproof.verify.sim.gcn.meaning.formats import RESOURCE_WORD
from waveproof.verify.sim.gcn.modes import SKIPS_VECTORS

_GET_REALTIME = 131  # a message

# No debugger, tracer or exception is simulated, and caches hold nothing back.
_WITHOUT_EFFECT = """
    s_cbranch_cdbgsys s_cbranch_cdbguser s_cbranch_cdbgsys_or_user s_cbranch_cdbgsys_and_user
    s_ttracedata s_ttracedata_imm s_version s_atc_probe s_atc_probe_buffer s_dcache_wb
    s_dcache_wb_vol v_clrexcp v_pipeflush ds_nop
"""
# m0 has the displacement of the source in its low half, and of the destination in its high half.
_TWO_INDICES = {
    "s_movrelsd_2_b32": "s_mov_b32",
    "v_movrelsd_2_b32": "v_mov_b32",
    "v_swaprel_b32": "v_swap_b32",
}


def resolve_relative(inst: Instruction, m0: int) -> Instruction:
    """What a `relative` instruction amounts to, given its argument, which is mostly m0."""
    if has_trait(inst.name, Trait.BUFFER):
        return replace(inst, modifiers=inst.modifiers | {RESOURCE_WORD: m0})
    if inst.name not in _TWO_INDICES:
        return control.resolve_relative(inst, m0 & 0xFFFF)
    operands = tuple(
        each._replace(first=each.first + (m0 >> low & 0x3FF)) if type(each) is Register else each
        for each, low in zip(inst.operands, (16, 0), strict=True)
    )
    return replace(inst, name=_TWO_INDICES[inst.name], operands=operands)


def _clock(cx: Context) -> None:
    destination = cx.register(cx.inst.operands[0])
    cx.write(destination, T.resize(cx.special_result("clock", 64), 32 * destination.size))


def _answered_message(cx: Context) -> None:
    if cx.immediate(1) != _GET_REALTIME:
        raise cx.unsupported(f"message {cx.immediate(1)}")
    _clock(cx)


def _set_skip(cx: Context) -> None:
    bits, position = map(cx.read, cx.inst.operands)
    place = (T.const(number, 32) for number in (control.MODE, SKIPS_VECTORS[0]))
    cx.special("setreg", *place, bits_at(bits, position, 1))


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_WITHOUT_EFFECT.split(), lambda cx: None),
    **dict.fromkeys(_TWO_INDICES, lambda cx: cx.special("relative", cx.read(Register("s", M0)))),
    **dict.fromkeys(("s_memtime", "s_memrealtime"), _clock),
    **dict.fromkeys(("s_sendmsg_rtn_b32", "s_sendmsg_rtn_b64"), _answered_message),
    **dict.fromkeys(("s_endpgm_saved", "s_endpgm_ordered_ps_done"), lambda cx: cx.special("end")),
    "v_illegal": lambda cx: cx.special("trap"),
    "s_setvskip": _set_skip,
}
