"""Conversions of small floats, and dot products of 16-bit floats."""

from functools import partial

from waveproof.specs.gcn.encoding.restrictions import overlap
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Constant, Operand
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.valu.general import with_sign
from waveproof.specs.gcn.meaning.valu.packed import high_selects, without_dpp
from waveproof.specs.ir import bfloat
from waveproof.specs.ir.amdgcn import from_byte, to_bytes
from waveproof.specs.ir.conversions import converted
from waveproof.specs.terms import build as T
from waveproof.specs.terms.conversions import CONVERSIONS, Conversion
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FNUZ_BYTES, OCP_BYTES
from waveproof.specs.terms.words import with_field

_WHOLE_WORD = 6  # as SDWA numbers the parts of a source
_PARTS = {1: {n: 8 * n for n in range(4)}, 2: {4: 0, 5: 16}}  # by the count of bytes


def _source(cx: Context, position: int, low: int = 0, width: int = 32) -> Term:
    value = T.extract(cx.read(cx.inst.operands[1 + position]), low, width)
    return with_sign(value, cx.flag("abs", position), cx.flag("neg", position))


def _format(cx: Context, name: str) -> str:
    return (OCP_BYTES if cx.state.target.has(Feature.OCP_BYTE_FLOATS) else FNUZ_BYTES)[name]


def _widen(name: str, count: int, cx: Context) -> None:
    cx.refuse("clamp", "omod", "neg", "abs", "sext")
    if cx.modifier("op_sel") > 1:
        raise cx.unsupported("this op_sel")
    low = 8 * cx.modifier("byte_sel") + 16 * cx.modifier("op_sel")
    if cx.inst.form == "sdwa" and (part := cx.modifier("src0_sel")) != _WHOLE_WORD:
        if part not in _PARTS[count]:
            raise cx.unsupported("this src0_sel")
        low = _PARTS[count][part]
    values = (from_byte(_source(cx, 0, low + 8 * n, 8), _format(cx, name)) for n in range(count))
    cx.write(cx.inst.operands[0], T.concat(*values))


def _narrow(way: str, name: str, cx: Context) -> None:
    """The two high bits of `op_sel` give the first byte that is written. The others stay."""
    value = to_bytes(way, _source(cx, 0), _source(cx, 1), cx.saturates(), _format(cx, name))
    destination = cx.inst.operands[0]
    place, sources = divmod(cx.modifier("op_sel") | cx.modifier("dst_byte_sel") << 2, 4)
    if sources or 8 * place % value.width:
        raise cx.unsupported("this op_sel")
    cx.write(destination, with_field(cx.read(destination), 8 * place, value))


def _convert(conversion: Conversion, cx: Context) -> None:
    """The low bits of `op_sel` choose a part of a small source, and the high ones of the result."""
    destination, *operands = cx.inst.operands
    width = conversion.source_bits // conversion.operands
    place, part = divmod(cx.modifier("op_sel"), 4)
    reads_part = conversion.widens and width * part + width <= 32
    writes_part = conversion.result_bits < 32 and 8 * place % conversion.result_bits == 0
    if (part and not reads_part) or (place and not writes_part):
        raise cx.unsupported("this op_sel")
    if conversion.takes_passes and any(overlap(destination, each) for each in operands):
        raise cx.unsupported("a result that overlaps a source")
    sources = []
    for n, operand in enumerate(operands[: conversion.operands]):
        if (conversion.source, width) == ("f32", 32):
            sources.append(_source(cx, n))
        elif cx.flag("neg", n) or cx.flag("abs", n):
            raise cx.unsupported("a sign modifier on this source")
        else:
            whole = _factor(cx, operand) if width <= 32 else cx.read(cx.register(operand), width)
            sources.append(T.extract(whole, width * part, width))
    rest = [_source(cx, n) for n in range(conversion.operands, len(operands))]
    value = converted(conversion, T.concat(*sources), rest, cx.saturates())
    if value.width < 32:
        value = with_field(cx.read(destination), 8 * place, value)
    cx.write(destination, value)


def _to_half(cx: Context, format: str, a: Term) -> Term:
    if a is T.const(0, 32):
        return T.const(0, 16)
    if format == "f16":
        return cx.to_nearest().float("fconvert", a, width=16)
    return bfloat.narrow(cx.float("fcanonicalize", a) if cx.flushes(32) else a)


def _to_halves(format: str, cx: Context) -> None:
    cx.refuse("clamp", "omod")
    cx.write(cx.inst.operands[0], T.concat(*(_to_half(cx, format, _source(cx, n)) for n in (0, 1))))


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


def _accumulating_dot(op: str, cx: Context) -> None:
    cx.refuse("neg", "abs")
    destination, a, b = cx.inst.operands
    _finish(cx, T.floating(op, _factor(cx, a), _factor(cx, b), cx.read(destination)))


def _narrow_dot(op: str, cx: Context) -> None:
    if (cx.modifier("neg") | cx.modifier("abs") | cx.modifier("op_sel")) & 3:
        raise cx.unsupported("a modifier of a factor")
    destination, a, b, c = cx.inst.operands
    _factor(cx, c)
    addend = _source(cx, 2, 16 * cx.flag("op_sel", 2), 16)
    value = T.floating(op, _factor(cx, a), _factor(cx, b), addend)
    cx.write_half(destination, value, cx.flag("op_sel", 3))


_HANDLERS: dict[str, Handler] = {
    "v_dot2acc_f32_f16": partial(_accumulating_dot, "dot2_f32_f16"),
    "v_dot2c_f32_bf16": partial(_accumulating_dot, "dot2_f32_bf16"),
    **{f"v_{name}": partial(_convert, each) for name, each in CONVERSIONS.items()},
}
for _name in OCP_BYTES:
    _HANDLERS[f"v_cvt_f32_{_name}"] = partial(_widen, _name, 1)
    _HANDLERS[f"v_cvt_pk_f32_{_name}"] = partial(_widen, _name, 2)
    _HANDLERS[f"v_cvt_pk_{_name}_f32"] = partial(_narrow, "pair", _name)
    _HANDLERS[f"v_cvt_sr_{_name}_f32"] = partial(_narrow, "stochastic", _name)
for _name in ("f16", "bf16"):
    _HANDLERS[f"v_cvt_pk_{_name}_f32"] = partial(_to_halves, _name)
    _HANDLERS[f"v_dot2_f32_{_name}"] = partial(_packed_dot, f"dot2_f32_{_name}")
    _HANDLERS[f"v_dot2_{_name}_{_name}"] = partial(_narrow_dot, f"dot2_{_name}_{_name}")
HANDLERS: dict[str, Handler] = {name: partial(without_dpp, h) for name, h in _HANDLERS.items()}
