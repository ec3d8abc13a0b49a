"""The vector ALU's float instructions and conversions.

`fmin_ieee` and `fmax_ieee` stand for the chip's own minimum and maximum, here and in the IR. With
FIXED_FLOAT_MODE those ignore a signalling NaN too, and all that a proof knows of them still holds.
"""

from collections.abc import Callable
from functools import partial

from waveproof.specs.gcn.meaning import integers
from waveproof.specs.gcn.meaning.context import Context
from waveproof.specs.gcn.meaning.valu.rows import Function, Row, alike, plain, row
from waveproof.specs.ir import bfloat
from waveproof.specs.ir.arithmetic import Floats
from waveproof.specs.ir.generic import keeping_nan
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.operations import EQUAL, FLUSH, GREATER, LESS, UNORDERED


def _op(op: str, width: int | None = None) -> Callable[..., Term]:
    return lambda cx, *args: cx.float(op, *args, width=width)


def mad(cx: Context, a: Term, b: Term, c: Term) -> Term:
    """It rounds twice, and has no subnormals in any mode."""
    return cx.float("fadd", cx.float("fmul", a, b, outcomes=FLUSH), c, outcomes=FLUSH)


def _either_is_zero(cx: Context, a: Term, b: Term) -> Term:
    zero = T.const(0, a.width)
    return T.or_(*(cx.float("fcmp", x, zero, outcomes=EQUAL) for x in (a, b)))


def _zero_wins(function: Callable[..., Term], cx: Context, a: Term, b: Term, *rest: Term) -> Term:
    """By the rule of DirectX 9, zero times anything is +0."""
    is_zero, zero = _either_is_zero(cx, a, b), T.const(0, a.width)
    return function(cx, T.ite(is_zero, zero, a), T.ite(is_zero, zero, b), *rest)


def _chained(first: str, second: str) -> Function:
    return lambda cx, a, b, c: cx.float(second, cx.float(first, a, b), c)


def _keeping_nan(*ops: str) -> Function:
    """IEEE 754's `minimum` and `maximum`, applied from left to right."""

    def function(cx: Context, result: Term, *others: Term) -> Term:
        floats = Floats(cx.flushes(32), cx.flushes(64))
        # A last operand that repeats is LLVM's way to have only two.
        for op, other in dict.fromkeys(zip(ops, others, strict=True)):
            result = keeping_nan(op, floats, result, other)
        return result

    return function


def _median(cx: Context, a: Term, b: Term, c: Term) -> Term:
    low, high = partial(cx.float, "fmin_ieee"), partial(cx.float, "fmax_ieee")
    has_nan = T.or_(*(cx.float("fcmp", a, x, outcomes=UNORDERED) for x in (b, c)))
    return T.ite(has_nan, low(low(a, b), c), integers.median(low, high, a, b, c))


def _div_scale(cx: Context, *args: Term) -> tuple[Term, Term]:
    return cx.float("div_scale", *args), cx.float("div_scale_flag", *args)


def _half_toward_zero(cx: Context, a: Term) -> Term:
    nearest = cx.float("fconvert", a, width=16)
    back = cx.float("fconvert", nearest, width=32)
    grew = cx.float("fcmp", T.fabs(back), T.fabs(a), outcomes=GREATER)
    toward_zero = T.sub(nearest, T.zext(grew, 16))
    return cx.float("fcanonicalize", toward_zero) if cx.flushes(16) else toward_zero


def _from_byte(number: int, cx: Context, a: Term) -> Term:
    return cx.float("uitofp", T.zext(T.extract(a, 8 * number, 8), 32), width=32)


_UNARY = {
    "floor": "ffloor",
    "ceil": "fceil",
    "trunc": "ftrunc",
    "rndne": "frint",
    **{name: name for name in ("fract", "frexp_mant", "rcp", "rsq", "sqrt")},
}
_TRANSCENDENTAL = {"exp": "exp2", "log": "log2", "sin": "sin", "cos": "cos"}


def _rows_of_width(w: int) -> dict[str, Row]:
    f, exponent = f"f{w}", f"i{min(w, 32)}"
    one, two, three = (alike(f, count) for count in (1, 2, 3))
    rows = {
        **{f"v_{name}_{f}": row(one, _op(op)) for name, op in _UNARY.items()},
        f"v_add_{f}": row(two, _op("fadd")),
        f"v_mul_{f}": row(two, _op("fmul")),
        f"v_min_{f}": row(two, _op("fmin_ieee")),
        f"v_max_{f}": row(two, _op("fmax_ieee")),
        f"v_minimum_{f}": row(two, _keeping_nan("fmin")),
        f"v_maximum_{f}": row(two, _keeping_nan("fmax")),
        f"v_fma_{f}": row(three, _op("fma")),
        f"v_div_fixup_{f}": row(three, _op("div_fixup")),
        f"v_ldexp_{f}": row(
            f"{f} {exponent}: {f}", lambda cx, a, b: cx.float("fldexp", a, T.sext(b, 32))
        ),
        f"v_frexp_exp_{exponent}_{f}": row(
            f"{f}: {exponent}", lambda cx, a: T.extract(cx.float("frexp_exp", a), 0, min(w, 32))
        ),
    }
    if w > 16:
        rows[f"v_div_scale_{f}"] = row(f"{three} m", _div_scale)
        rows[f"v_div_fmas_{f}"] = row(f"{f} {f} {f} m: {f}", _op("div_fmas"))
    if w < 64:
        rows |= {
            **{f"v_{name}_{f}": row(one, _op(op)) for name, op in _TRANSCENDENTAL.items()},
            **{f"v_{name}_{f}": row(three, _op("fma")) for name in ("fmac", "fmaak", "fmamk")},
            **{f"v_{name}_{f}": row(three, mad) for name in ("mad", "mac", "madak", "madmk")},
            f"v_sub_{f}": row(two, lambda cx, a, b: cx.float("fadd", a, T.fneg(b))),
            f"v_subrev_{f}": row(two, lambda cx, a, b: cx.float("fadd", b, T.fneg(a))),
            f"v_min3_{f}": row(three, _chained("fmin_ieee", "fmin_ieee")),
            f"v_max3_{f}": row(three, _chained("fmax_ieee", "fmax_ieee")),
            f"v_minmax_{f}": row(three, _chained("fmin_ieee", "fmax_ieee")),
            f"v_maxmin_{f}": row(three, _chained("fmax_ieee", "fmin_ieee")),
            f"v_minimum3_{f}": row(three, _keeping_nan("fmin", "fmin")),
            f"v_maximum3_{f}": row(three, _keeping_nan("fmax", "fmax")),
            f"v_minimummaximum_{f}": row(three, _keeping_nan("fmin", "fmax")),
            f"v_maximumminimum_{f}": row(three, _keeping_nan("fmax", "fmin")),
            f"v_med3_{f}": row(three, _median),
        }
    for letter, sign in (("i", "s"), ("u", "u")):
        integer = f"{letter}{min(w, 32)}"
        rows[f"v_cvt_{f}_{integer}"] = row(f"{integer}: {f}", _op(f"{sign}itofp", w))
        rows[f"v_cvt_{integer}_{f}"] = row(f"{f}: {integer}", _op(f"fpto{sign}i", min(w, 32)))
    return rows


ROWS: dict[str, Row] = {
    **_rows_of_width(16),
    **_rows_of_width(32),
    **_rows_of_width(64),
    **{
        f"v_cvt_f{to}_f{source}": row(f"f{source}: f{to}", _op("fconvert", to))
        for to, source in ((16, 32), (32, 16), (32, 64), (64, 32))
    },
    **{f"v_cvt_f32_ubyte{n}": row("u32: f32", partial(_from_byte, n)) for n in range(4)},
    "v_cvt_floor_i32_f32": row(
        "f32: i32", lambda cx, a: cx.float("fptosi", cx.float("ffloor", a), width=32)
    ),
    "v_cvt_pk_rtz_f16_f32": row(
        "f32 f32: u32", lambda cx, *args: T.concat(*(_half_toward_zero(cx, a) for a in args))
    ),
    "v_pack_b32_f16": row(
        "f16 f16: u32",
        lambda cx, *args: T.concat(
            *(cx.float("fcanonicalize", a) if cx.flushes(16) else a for a in args)
        ),
    ),
    "v_cvt_f32_bf16": plain("f16: f32", bfloat.widen),
    "v_fmac_f64": row(alike("f64", 3), _op("fma")),
    "v_rcp_iflag_f32": row(alike("f32", 1), _op("rcp")),
    "v_trig_preop_f64": row("f64 u32: f64", _op("trig_preop")),
    "v_mul_dx9_zero_f32": row(alike("f32", 2), partial(_zero_wins, _op("fmul"))),
    "v_fma_dx9_zero_f32": row(alike("f32", 3), partial(_zero_wins, _op("fma"))),
    "v_fmac_dx9_zero_f32": row(alike("f32", 3), partial(_zero_wins, _op("fma"))),
    "v_mad_legacy_f32": row(alike("f32", 3), partial(_zero_wins, mad)),
    "v_mad_legacy_f16": row(alike("f16", 3), mad),
    "v_fma_legacy_f16": row(alike("f16", 3), _op("fma")),
    "v_div_fixup_legacy_f16": row(alike("f16", 3), _op("div_fixup")),
}

_ORDERED = {
    "f": 0,
    "lt": LESS,
    "eq": EQUAL,
    "le": LESS | EQUAL,
    "gt": GREATER,
    "lg": LESS | GREATER,
    "ge": GREATER | EQUAL,
    "o": LESS | EQUAL | GREATER,
}
_OUTCOMES = _ORDERED | {
    {"f": "t", "o": "u"}.get(name, f"n{name}"): outcomes ^ (LESS | EQUAL | GREATER | UNORDERED)
    for name, outcomes in _ORDERED.items()
}


def _compare(outcomes: int, cx: Context, a: Term, b: Term) -> Term:
    return cx.float("fcmp", a, b, outcomes=outcomes)


def _in_class(a: Term, classes: Term) -> Term:
    return T.floating("fclass", a, T.zext(classes, 32))


COMPARISONS: dict[str, Row] = {
    **{f"class_f{w}": plain(f"f{w} u{min(w, 32)}: m", _in_class) for w in FORMATS},
    **{
        f"{name}_f{w}": row(f"f{w} f{w}: m", partial(_compare, outcomes))
        for w in FORMATS
        for name, outcomes in _OUTCOMES.items()
    },
}
