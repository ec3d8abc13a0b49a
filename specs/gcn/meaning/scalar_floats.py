"""Floats in scalar registers. Each instruction computes what its vector namesake does.

A half is read from the low 16 bits of a register, and a result of 16 bits clears the others.
"""

from functools import partial

from waveproof.specs.gcn.isa.instruction import Constant
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.valu import floats, general
from waveproof.specs.gcn.meaning.valu.rows import Row
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_INLINE_FLOATS = range(0x10000, 0xFFFFFFF0)  # as a source of 32 bits has them
_OF_EITHER_WIDTH = "add sub mul min max minimum maximum fmac ceil floor trunc rndne"
_OTHERS = """
    fmaak_f32 fmamk_f32 cvt_f32_i32 cvt_f32_u32 cvt_i32_f32 cvt_u32_f32 cvt_f16_f32 cvt_f32_f16
    cvt_pk_rtz_f16_f32
"""


def _source(cx: Context, position: int, width: int) -> Term:
    operand = cx.inst.operands[position]
    inline = operand.bits if isinstance(operand, Constant) and not operand.literal else 0
    if width == 16 and inline in _INLINE_FLOATS:
        raise cx.unsupported("an inline float, which LLVM takes for a single here,")
    return T.extract(cx.read(operand), 0, width)


def _result(cx: Context, row: Row, first_source: int) -> Term:
    """A source beyond the operands is the destination."""
    positions = (*range(first_source, len(cx.inst.operands)), 0)
    args = (_source(cx, at, kind.width) for at, kind in zip(positions, row.sources, strict=False))
    result = row.function(cx, *args)
    assert isinstance(result, Term)
    return result


def _compute(row: Row, cx: Context) -> None:
    cx.write(cx.inst.operands[0], T.zext(_result(cx, row, 1), 32))


def _compare(row: Row, cx: Context) -> None:
    cx.write_scc(_result(cx, row, 0))


def _transcendental(row: Row, cx: Context) -> None:
    """The vector unit runs these on a scalar, whatever exec is."""
    (kind,) = row.sources
    source = T.extract(cx.read(cx.inst.operands[1]), 0, kind.width)
    source = general.with_sign(source, cx.flag("abs", 0), cx.flag("neg", 0))
    cx.write(cx.inst.operands[0], T.zext(general.compute(cx, row, [source])[0], 32))


def _widen_high_half(cx: Context) -> None:
    destination, source = cx.inst.operands
    half = T.extract(cx.read(cx.register(source)), 16, 16)
    cx.write(destination, cx.float("fconvert", half, width=32))


_NAMES = [*(f"{op}_f{w}" for op in _OF_EITHER_WIDTH.split() for w in (16, 32)), *_OTHERS.split()]

HANDLERS: dict[str, Handler] = {
    **{f"s_{name}": partial(_compute, floats.ROWS[f"v_{name}"]) for name in _NAMES},
    **{f"s_cmp_{name}": partial(_compare, row) for name, row in floats.COMPARISONS.items()},
    **{
        f"v_s_{op}_f{w}": partial(_transcendental, floats.ROWS[f"v_{op}_f{w}"])
        for op in ("exp", "log", "rcp", "rsq", "sqrt")
        for w in (16, 32)
    },
    "s_cvt_hi_f32_f16": _widen_high_half,
}
