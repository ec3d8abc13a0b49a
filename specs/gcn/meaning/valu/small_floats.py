"""Conversions of 8-bit floats, and dot products of 16-bit floats."""

from functools import partial

from waveproof.specs.gcn.isa.instruction import Constant, Operand
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.valu.general import with_sign
from waveproof.specs.gcn.meaning.valu.packed import high_selects, without_dpp
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.operations import BYTE_FORMATS
from waveproof.specs.terms.words import with_field

_WHOLE_WORD = 6  # as SDWA numbers the parts of a source
_PARTS = {1: {n: 8 * n for n in range(4)}, 2: {4: 0, 5: 16}}  # by the count of bytes


def _source(cx: Context, position: int, low: int = 0, width: int = 32) -> Term:
    value = T.extract(cx.read(cx.inst.operands[1 + position]), low, width)
    return with_sign(value, cx.flag("abs", position), cx.flag("neg", position))


def _widen(name: str, count: int, cx: Context) -> None:
    cx.refuse("clamp", "omod", "neg", "abs", "sext")
    if cx.modifier("op_sel") > 1:
        raise cx.unsupported("this op_sel")
    low = 8 * cx.modifier("byte_sel") + 16 * cx.modifier("op_sel")
    if cx.inst.form == "sdwa" and (part := cx.modifier("src0_sel")) != _WHOLE_WORD:
        if part not in _PARTS[count]:
            raise cx.unsupported("this src0_sel")
        low = _PARTS[count][part]
    values = (cx.convert_bytes("from", name, _source(cx, 0, low + 8 * n, 8)) for n in range(count))
    cx.write(cx.inst.operands[0], T.concat(*values))


def _narrow(way: str, name: str, cx: Context) -> None:
    """The two high bits of `op_sel` give the first byte that is written. The others stay."""
    a, b = cx.saturate(_source(cx, 0), name), _source(cx, 1)
    value = cx.convert_bytes(way, name, a, cx.saturate(b, name) if way == "pair" else b)
    destination = cx.inst.operands[0]
    place, sources = divmod(cx.modifier("op_sel") | cx.modifier("dst_byte_sel") << 2, 4)
    if sources or 8 * place % value.width:
        raise cx.unsupported("this op_sel")
    cx.write(destination, with_field(cx.read(destination), 8 * place, value))


def _factor(cx: Context, operand: Operand) -> Term:
    if isinstance(operand, Constant) and operand.bits and not operand.literal:
        raise cx.unsupported("an inline constant, which the chips spread in different ways")
    return cx.read(operand)


def _finish(cx: Context, value: Term) -> None:
    cx.refuse("omod")
    cx.write(cx.inst.operands[0], cx.clamp(value) if cx.modifier("clamp") else value)


def _packed_dot(op: str, cx: Context) -> None:
    """For the addend, `neg_lo` negates. Each factor may have its halves chosen and negated."""
    selects = cx.modifier("op_sel"), high_selects(cx)
    if selects[0] & 4 or not selects[1] & 4 or cx.flag("neg_hi", 2):
        raise cx.unsupported("this modifier of the addend")
    factors = []
    for n, operand in enumerate(cx.inst.operands[1:3]):
        halves = []
        for select, negate in zip(selects, ("neg_lo", "neg_hi"), strict=True):
            half = T.extract(_factor(cx, operand), 16 * (select >> n & 1), 16)
            halves.append(with_sign(half, False, cx.flag(negate, n)))
        factors.append(T.concat(*halves))
    addend = with_sign(cx.read(cx.inst.operands[3]), False, cx.flag("neg_lo", 2))
    _finish(cx, T.floating(op, *factors, addend))


def _accumulating_dot(cx: Context) -> None:
    cx.refuse("neg", "abs")
    destination, a, b = cx.inst.operands
    _finish(cx, T.floating("dot2_f32_f16", _factor(cx, a), _factor(cx, b), cx.read(destination)))


def _narrow_dot(op: str, cx: Context) -> None:
    if (cx.modifier("neg") | cx.modifier("abs") | cx.modifier("op_sel")) & 3:
        raise cx.unsupported("a modifier of a factor")
    destination, a, b, c = cx.inst.operands
    _factor(cx, c)
    addend = _source(cx, 2, 16 * cx.flag("op_sel", 2), 16)
    value = T.floating(op, _factor(cx, a), _factor(cx, b), addend)
    cx.write_half(destination, value, cx.flag("op_sel", 3))


_HANDLERS: dict[str, Handler] = {"v_dot2acc_f32_f16": _accumulating_dot}
for _name in BYTE_FORMATS:
    _HANDLERS[f"v_cvt_f32_{_name}"] = partial(_widen, _name, 1)
    _HANDLERS[f"v_cvt_pk_f32_{_name}"] = partial(_widen, _name, 2)
    _HANDLERS[f"v_cvt_pk_{_name}_f32"] = partial(_narrow, "pair", _name)
    _HANDLERS[f"v_cvt_sr_{_name}_f32"] = partial(_narrow, "stochastic", _name)
for _format in ("f16", "bf16"):
    _HANDLERS[f"v_dot2_f32_{_format}"] = partial(_packed_dot, f"dot2_f32_{_format}")
    _HANDLERS[f"v_dot2_{_format}_{_format}"] = partial(_narrow_dot, f"dot2_{_format}_{_format}")
HANDLERS: dict[str, Handler] = {name: partial(without_dpp, h) for name, h in _HANDLERS.items()}
