"""Instructions on pairs of 16-bit or 32-bit values, mixed precision, and integer dot products."""

import struct
from functools import partial

from waveproof.specs.gcn.encoding.operands import INLINE_FLOATS
from waveproof.specs.gcn.isa.instruction import Constant, Operand
from waveproof.specs.gcn.isa.opcodes import opcode_of
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.valu import general, integers
from waveproof.specs.gcn.meaning.valu.rows import Function, Row
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

# The instruction that each applies to both halves.
_BY_HALVES = {
    **{f"v_pk_{op}_f32": f"v_{op}_f32" for op in ("add", "mul", "fma")},
    **{f"v_pk_{op}_{k}16": f"v_{op}_nc_{k}16" for op in ("add", "sub") for k in "iu"},
    **{f"v_pk_{op}_{k}16": f"v_{op}_{k}16" for op in ("min", "max") for k in "fiu"},
    **{
        f"v_pk_{name}": f"v_{name}"
        for name in (
            *("add_f16", "mul_f16", "fma_f16", "minimum_f16", "maximum_f16"),
            *("mul_lo_u16", "mad_u16", "mad_i16"),
            *("minimum3_f16", "maximum3_f16"),
            *("lshlrev_b16", "lshrrev_b16", "ashrrev_i16"),
        )
    },
}


def _half(cx: Context, source: Operand, width: int, is_high: bool) -> Term:
    if width == 32 and is_high and isinstance(source, Constant) and source.bits:
        raise cx.unsupported("the upper word of a constant")
    return T.extract(cx.read(source, 2 * width), width * is_high, width)


def _move_words(cx: Context) -> None:
    """Each source gives one word, and `op_sel` says which."""
    cx.refuse("neg_lo", "neg_hi", "clamp")
    destination, *sources = cx.inst.operands
    words = (_half(cx, source, 32, cx.flag("op_sel", n)) for n, source in enumerate(sources))
    cx.write(destination, T.concat(*words))


def _by_halves(row: Row, cx: Context) -> None:
    destination, *sources = cx.inst.operands
    if row.sources[0].letter != "f":
        cx.refuse("neg_lo", "neg_hi")
    halves = []
    for select, negate in (("op_sel", "neg_lo"), ("op_sel_hi", "neg_hi")):
        args = [
            _half(cx, source, row.sources[n].width, cx.flag(select, n))
            for n, source in enumerate(sources)
        ]
        args = [general.with_sign(arg, False, cx.flag(negate, n)) for n, arg in enumerate(args)]
        halves.append(general.compute(cx, row, args)[0])
    cx.write(destination, T.concat(*halves))


def _inline_floats(code: str) -> list[int]:
    return [int.from_bytes(struct.pack(code, value), "little") for value in INLINE_FLOATS]


_INLINE_PAIRS = list(zip(_inline_floats("<f"), _inline_floats("<e"), strict=True))


def _mixed_source(cx: Context, position: int) -> Term:
    """`op_sel_hi` makes the source a half. An inline float takes the format that is asked for."""
    operand, is_half = cx.inst.operands[1 + position], cx.flag("op_sel_hi", position)
    value = cx.read(operand)
    if isinstance(operand, Constant) and not operand.literal:
        for pair in _INLINE_PAIRS:
            if operand.bits in pair:
                value = T.const(pair[is_half], 32)
    if is_half:
        value = T.extract(value, 16 * cx.flag("op_sel", position), 16)
    value = general.with_sign(value, cx.flag("abs", position), cx.flag("neg", position))
    return cx.float("fconvert", value, width=32) if is_half else value


def _mixed(function: Function, half: int | None, cx: Context) -> None:
    value = function(cx, *(_mixed_source(cx, position) for position in range(3)))
    assert isinstance(value, Term)
    if cx.modifier("clamp"):
        value = cx.clamp(value)
    if half is None:
        cx.write(cx.inst.operands[0], value)
    else:
        cx.write_half(cx.inst.operands[0], cx.float("fconvert", value, width=16), bool(half))


def high_selects(cx: Context) -> int:
    """`op_sel_hi`. A dot product that lacks it has its bits fixed at one."""
    opcode = opcode_of(cx.inst, cx.state.target)
    return cx.modifier("op_sel_hi") if "op_sel_hi" in opcode.modifiers else 7


def _dot(width: int, kind: str, cx: Context) -> None:
    """Where the kind is `iu`, `neg_lo` says which sources are signed."""
    cx.refuse("op_sel", "neg_hi", *(() if kind == "iu" else ("neg_lo",)))
    if width == 16 and high_selects(cx) & 3 != 3:
        raise cx.unsupported("op_sel_hi")
    a_signed, b_signed = (kind == "i" or cx.flag("neg_lo", n) for n in (0, 1))
    row = integers.dot_product(width, a_signed, b_signed, f"{kind[0]}32")
    destination, *sources = cx.inst.operands
    cx.write(destination, general.compute(cx, row, [cx.read(source) for source in sources])[0])


def without_dpp(handler: Handler, cx: Context) -> None:
    if "dpp" in cx.inst.form:
        raise cx.unsupported("DPP")
    handler(cx)


_HANDLERS: dict[str, Handler] = {
    "v_pk_mov_b32": _move_words,
    **{name: partial(_by_halves, general.ROWS[plain]) for name, plain in _BY_HALVES.items()},
    **{
        f"v_{name}_{suffix}": partial(_mixed, general.ROWS[f"v_{name}_f32"].function, half)
        for name in ("fma", "mad")
        for suffix, half in (("mix_f32", None), ("mixlo_f16", 0), ("mixhi_f16", 1))
    },
    **{
        f"v_dot{32 // width}_{kind[0]}32_{kind}{width}": partial(_dot, width, kind)
        for width in (4, 8, 16)
        for kind in ("i", "u", "iu")
        if (width, kind) != (16, "iu")
    },
}
HANDLERS: dict[str, Handler] = {name: partial(without_dpp, h) for name, h in _HANDLERS.items()}
