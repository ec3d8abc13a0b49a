"""The meaning of the intrinsics that are functions of one work-item's values.

Names have no `llvm.` and no type suffix. Those in `ELEMENTWISE` take and give scalars.
"""

import math
from collections.abc import Callable
from functools import partial, reduce

from waveproof.specs.ir import amdgcn
from waveproof.specs.ir.arithmetic import INTEGER, Floats, float_constant, overflows
from waveproof.specs.llvm.lower.values import Value, bytes_of
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import EQUAL, GREATER, UNORDERED

Scalar = Callable[..., Term]

_TO_NEAREST = 1


def _count_zeros(op: str, a: Term, zero_is_poison: Term) -> Term:
    count = T.unary(op, a)
    return T.unless_poison(T.ne(a, 0), count) if zero_is_poison is T.TRUE else count


def _funnel(left: bool, high: Term, low: Term, amount: Term) -> Term:
    width = high.width
    if amount.op == "const" or width & (width - 1) or width == 1:
        amount = T.binary("urem", amount, width) if width > 1 else T.FALSE
        rest = T.sub(T.const(width, width), amount)
        up, down = (amount, rest) if left else (rest, amount)
        joined = T.or_(T.shl(high, up), T.lshr(low, down))
        return T.ite(T.eq(amount, 0), high if left else low, joined)
    if left:
        return T.or_(T.shl(high, amount), T.lshr(T.lshr(low, 1), T.not_(amount)))
    return T.or_(T.shl(T.shl(high, 1), T.not_(amount)), T.lshr(low, amount))


def _limit_like(a: Term) -> Term:
    """The largest or the smallest signed number, by the sign of `a`."""
    return T.xor(T.ashr(a, a.width - 1), ones(a.width - 1))


def _signed_saturating(op: str, a: Term, b: Term) -> Term:
    result = T.binary(op, a, b)
    return T.ite(overflows(op, True, a, b), T.not_(_limit_like(result)), result)


def _saturating_shift(back: str, a: Term, b: Term) -> Term:
    shifted = T.shl(a, b)
    limit = _limit_like(a) if back == "ashr" else T.const(-1, a.width)
    return T.ite(T.eq(T.binary(back, shifted, b), a), shifted, limit)


def _copysign(a: Term, b: Term) -> Term:
    return T.or_(T.fabs(a), T.and_(b, 1 << (b.width - 1)))


_ON_BITS: dict[str, Scalar] = {
    **{op: partial(T.binary, op) for op in ("smin", "smax", "umin", "umax")},
    "abs": lambda a, _: T.binary("smax", a, T.neg(a)),
    "ctpop": partial(T.unary, "popcount"),
    "bitreverse": partial(T.unary, "bitreverse"),
    "bswap": lambda a: T.concat(*reversed(bytes_of(a))),
    "ctlz": partial(_count_zeros, "clz"),
    "cttz": partial(_count_zeros, "ctz"),
    "fshl": partial(_funnel, True),
    "fshr": partial(_funnel, False),
    "uadd.sat": lambda a, b: T.add(T.binary("umin", a, T.not_(b)), b),
    "usub.sat": lambda a, b: T.sub(T.binary("umax", a, b), b),
    "sadd.sat": partial(_signed_saturating, "add"),
    "ssub.sat": partial(_signed_saturating, "sub"),
    "ushl.sat": partial(_saturating_shift, "lshr"),
    "sshl.sat": partial(_saturating_shift, "ashr"),
    "ptrmask": T.and_,
    "fabs": T.fabs,
    "copysign": _copysign,
    "is.fpclass": partial(T.floating, "fclass"),
    **dict.fromkeys(
        (
            *("expect", "expect.with.probability", "annotation", "ptr.annotation", "ssa.copy"),
            *("launder.invariant.group", "strip.invariant.group", "arithmetic.fence"),
        ),
        lambda a, *_: a,
    ),
    "is.constant": lambda _: T.FALSE,
}


def _round(floats: Floats, a: Term) -> Term:
    whole = floats.apply("ftrunc", a)
    rest = T.fabs(floats.apply("fadd", a, T.fneg(whole)))
    away = floats.compare(GREATER | EQUAL, rest, float_constant(0.5, a.width))
    step = T.ite(away, float_constant(1.0, a.width), T.const(0, a.width))
    return floats.apply("fadd", whole, _copysign(step, a))


def _ignoring_nan(op: str, floats: Floats, a: Term, b: Term) -> Term:
    return floats.apply(f"{op}_ieee" if floats.flags & {"nnan", "fast"} else op, a, b)


def _keeping_nan(op: str, floats: Floats, a: Term, b: Term) -> Term:
    nan = float_constant(math.nan, a.width)
    return T.ite(floats.compare(UNORDERED, a, b), nan, floats.apply(op, a, b))


def _ldexp(floats: Floats, a: Term, exponent: Term) -> Term:
    if exponent.width > 32:
        exponent = T.binary("smax", T.binary("smin", exponent, 1 << 16), -(1 << 16))
    return floats.apply("fldexp", a, T.resize(exponent, 32, True))


def _integer_power(floats: Floats, a: Term, exponent: Term) -> Term:
    if exponent.op != "const":
        return floats.apply("fpow", a, floats.from_integer("sitofp", exponent, a.width))
    is_negative = exponent.value >> (exponent.width - 1)
    one = result = float_constant(1.0, a.width)
    for bit in f"{(T.neg(exponent) if is_negative else exponent).value:b}":
        result = result if result is one else floats.apply("fmul", result, result)
        if bit == "1":
            result = a if result is one else floats.apply("fmul", result, a)
    return floats.divide(one, result) if is_negative else result


def _apply(op: str) -> Scalar:
    return lambda floats, *args: floats.apply(op, *args)


_SAME_OPERATION = {
    **{name: name for name in ("fma", "fmuladd")},
    **{name: f"f{name}" for name in ("floor", "ceil", "trunc", "rint", "canonicalize", "pow")},
    **{name: f"f{name}" for name in ("sin", "cos", "exp", "exp2", "exp10", "log", "log2", "log10")},
    **{f"amdgcn.{op}": op for op in ("rcp", "rsq", "sqrt", "exp2", "sin", "cos", "fract")},
    "nearbyint": "frint",
    "roundeven": "frint",
    "amdgcn.log": "log2",
    "amdgcn.frexp.mant": "frexp_mant",
    "amdgcn.div.fixup": "div_fixup",
    "amdgcn.div.fmas": "div_fmas",
    "amdgcn.fdiv.fast": "fdiv_2.5ulp",
    "r600.recipsqrt.ieee": "rsq",
}

_FLOAT: dict[str, Scalar] = {
    **{name: _apply(op) for name, op in _SAME_OPERATION.items()},
    **dict.fromkeys(("minnum", "minimumnum"), partial(_ignoring_nan, "fmin")),
    **dict.fromkeys(("maxnum", "maximumnum"), partial(_ignoring_nan, "fmax")),
    "minimum": partial(_keeping_nan, "fmin"),
    "maximum": partial(_keeping_nan, "fmax"),
    "sqrt": Floats.root,
    "round": _round,
    "powi": _integer_power,
    "ldexp": _ldexp,
    "amdgcn.ldexp": _ldexp,
}


def _three_way(less: str, floats: Floats, width: int, a: Term, b: Term) -> Term:
    return T.ite(T.binary(less, a, b), T.const(-1, width), T.zext(T.binary(less, b, a), width))


def _saturating_conversion(op: str, floats: Floats, width: int, a: Term) -> Term:
    wide = T.floating(op, a, width=32 if width <= 32 else max(width, 64))
    if wide.width == width:
        return wide
    if op == "fptoui":
        return T.extract(T.binary("umin", wide, ones(width)), 0, width)
    largest = ones(width - 1)
    return T.extract(T.binary("smax", T.binary("smin", wide, largest), ~largest), 0, width)


def _exponent(floats: Floats, width: int, a: Term) -> Term:
    exponent = floats.apply("frexp_exp", a)
    return T.resize(T.extract(exponent, 0, 16) if a.width == 16 else exponent, width, True)


def _on_bits(meaning: Scalar) -> Scalar:
    return lambda floats, width, *args: meaning(*args)


def _on_floats(meaning: Scalar) -> Scalar:
    return lambda floats, width, *args: meaning(floats, *args)


# Each takes the float context, the width of its result, and its operands.
ELEMENTWISE: dict[str, Scalar] = {
    **{name: _on_bits(meaning) for name, meaning in (_ON_BITS | amdgcn.ON_BITS).items()},
    **{name: _on_floats(meaning) for name, meaning in _FLOAT.items()},
    **amdgcn.ELEMENTWISE,
    "convert.to.fp16": lambda f, w, a: f.convert(a, 16),
    "convert.from.fp16": lambda f, w, a: f.convert(a, w),
    "ucmp": partial(_three_way, "ult"),
    "scmp": partial(_three_way, "slt"),
    "fptosi.sat": partial(_saturating_conversion, "fptosi"),
    "fptoui.sat": partial(_saturating_conversion, "fptoui"),
    **dict.fromkeys(("lround", "llround"), lambda f, w, a: f.to_integer("fptosi", _round(f, a), w)),
    **dict.fromkeys(
        ("lrint", "llrint"), lambda f, w, a: f.to_integer("fptosi", f.apply("frint", a), w)
    ),
    "objectsize": lambda f, w, pointer, minimum, *_: T.sext(T.not_(minimum), w),
    "amdgcn.frexp.exp": _exponent,
}


def _with_overflow(op: str, is_signed: bool) -> tuple[Scalar, Scalar]:
    return _on_bits(INTEGER[op]), _on_bits(partial(overflows, op, is_signed))


def _fraction(floats: Floats, a: Term) -> Term:
    rest = floats.apply("fadd", a, T.fneg(floats.apply("ftrunc", a)))
    is_infinite = T.eq(T.fabs(a), float_constant(math.inf, a.width))
    return _copysign(T.ite(is_infinite, T.const(0, a.width), rest), a)


def _division_scale(op: str) -> Scalar:
    return lambda f, w, top, bottom, of_top: f.apply(op, T.ite(of_top, top, bottom), bottom, top)


# These return a struct, and have an elementwise meaning for each field.
PAIRS: dict[str, tuple[Scalar, Scalar]] = {
    **{
        f"{sign}{op}.with.overflow": _with_overflow(op, sign == "s")
        for sign in "su"
        for op in ("add", "sub", "mul")
    },
    "frexp": (ELEMENTWISE["amdgcn.frexp.mant"], _exponent),
    "modf": (_on_floats(_fraction), ELEMENTWISE["trunc"]),
    "sincos": (ELEMENTWISE["sin"], ELEMENTWISE["cos"]),
    "amdgcn.div.scale": (_division_scale("div_scale"), _division_scale("div_scale_flag")),
}


def _reduce(meaning: Scalar, floats: Floats, *args: Value) -> Value:
    scalars = [scalar for arg in args for scalar in arg]
    return (reduce(partial(meaning, floats, scalars[0].width), scalars),)


_REDUCING = {
    **{op: _on_bits(INTEGER[op]) for op in ("add", "mul", "and", "or", "xor")},
    **{op: ELEMENTWISE[op] for op in ("smin", "smax", "umin", "umax")},
    **{op: _on_floats(_apply(op)) for op in ("fadd", "fmul", "fmin", "fmax")},
    **{f"f{op}": ELEMENTWISE[op] for op in ("minimum", "maximum")},
}

# These take the float context and whole values.
WHOLE: dict[str, Callable[..., Value]] = {
    **{f"vector.reduce.{name}": partial(_reduce, meaning) for name, meaning in _REDUCING.items()},
    "vector.reverse": lambda floats, value: value[::-1],
    "get.rounding": lambda floats: (T.const(_TO_NEAREST, 32),),
    **amdgcn.PACKED,
}
