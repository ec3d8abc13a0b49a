"""The vector ALU's instructions for pixels: cube maps, normalised integers, rows of differences."""

from collections.abc import Callable
from functools import partial

from waveproof.specs.gcn.isa.instruction import Register
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.meaning.integers import pieces, saturate, shift
from waveproof.specs.gcn.meaning.valu import general
from waveproof.specs.gcn.meaning.valu.rows import Row, alike, row
from waveproof.specs.ir.arithmetic import float_constant
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import EQUAL, GREATER, LESS, UNORDERED

_single = partial(float_constant, width=32)
_LOWEST = T.const(0xFF7FFFFF, 32)  # the finite single that is furthest below zero


def _double(a: Term) -> Term:
    return T.floating("fconvert", a, width=64)


def _nearest_integer(a: Term, width: int, is_signed: bool) -> Term:
    return T.floating("fptosi" if is_signed else "fptoui", T.floating("frint", a), width=width)


def normalised(width: int, is_signed: bool, a: Term) -> Term:
    """The largest integer stands for 1, and its negative for -1. The product is exact."""
    top = ones(width - is_signed)
    scaled = T.floating("fmul", _double(a), float_constant(top, 64))
    whole = _nearest_integer(scaled, width, is_signed)
    return T.binary("smax", whole, -top) if is_signed else whole


def _pair(convert: Callable[[Term], Term]) -> Callable[..., Term]:
    return lambda cx, *args: T.concat(*map(convert, args))


def _insert_byte(cx: Context, a: Term, number: Term, old: Term) -> Term:
    low, byte = T.shl(number, 3), T.zext(_nearest_integer(a, 8, False), 32)
    return T.or_(T.and_(old, T.not_(shift("shl", T.const(0xFF, 32), low))), shift("shl", byte, low))


def _half_up(cx: Context, a: Term) -> Term:
    lifted = T.floating("fadd", a, _single(0.5))
    return T.floating("fptosi", T.floating("ffloor", lifted), width=32)


def _sixteenths(cx: Context, a: Term) -> Term:
    whole = T.floating("sitofp", T.sext(T.extract(a, 0, 4), 32), width=32)
    return T.floating("fmul", whole, _single(1 / 16))


def _cube(part: str, cx: Context, x: Term, y: Term, z: Term) -> Term:
    """The face is that of the longest axis. Of equal ones, the later counts."""

    def reaches(a: Term, b: Term) -> Term:
        return cx.float("fcmp", T.fabs(a), T.fabs(b), outcomes=GREATER | EQUAL)

    def by_side(axis: Term, positive: Term, negative: Term) -> Term:
        return T.ite(cx.float("fcmp", axis, _single(0), outcomes=LESS), negative, positive)

    axes = (x, y, z)
    on_x, on_y, on_z = {
        "id": [by_side(a, _single(2 * n), _single(2 * n + 1)) for n, a in enumerate(axes)],
        "ma": [cx.float("fadd", a, a) for a in axes],
        "sc": [by_side(x, T.fneg(z), z), x, by_side(z, x, T.fneg(x))],
        "tc": [T.fneg(y), by_side(y, z, T.fneg(z)), T.fneg(y)],
    }[part]
    return T.ite(T.and_(reaches(z, x), reaches(z, y)), on_z, T.ite(reaches(y, x), on_y, on_x))


def _lighting(cx: Context, a: Term, b: Term, c: Term) -> Term:
    too_low = partial(cx.float, "fcmp", outcomes=LESS | EQUAL | UNORDERED)
    product = general.ROWS["v_mul_dx9_zero_f32"].function(cx, a, b)
    assert isinstance(product, Term)
    return T.ite(T.or_(too_low(b, _LOWEST), too_low(c, _single(0))), _LOWEST, product)


def _four_distances(name: str, width: int) -> Row:
    """Each sum compares the reference with the four bytes that start one further on."""

    def sums(is_clamped: bool, cx: Context, eight: Term, reference: Term, totals: Term) -> Term:
        results = []
        for n, total in enumerate(pieces(totals, width)):
            window = T.extract(eight, 8 * n, 32)
            distance = general.ROWS[name].function(cx, window, reference, T.const(0, 32))
            assert isinstance(distance, Term)
            exact = T.add(T.zext(distance, 64), T.zext(total, 64))
            results.append(saturate(exact, width, False) if is_clamped else T.resize(exact, width))
        return T.concat(*results)

    return row(f"u64 u32 u{4 * width}: u{4 * width}", partial(sums, False), partial(sums, True))


def _packed_accumulate(cx: Context) -> None:
    destination, first, second = cx.inst.operands
    if cx.inst.modifiers or "dpp" in cx.inst.form or not isinstance(first, Register):
        raise cx.unsupported("a modifier or a constant")
    halves = zip(*(pieces(cx.read(each), 16) for each in (first, second, destination)), strict=True)
    cx.write(destination, T.concat(*(cx.float("fma", *args) for args in halves)))


def _conversions(letter: str) -> dict[str, Row]:
    normal = partial(normalised, 16, letter == "i")
    truncate = partial(T.floating, "fptosi" if letter == "i" else "fptoui", width=16)
    return {
        f"v_cvt_norm_{letter}16_f16": row(f"f16: {letter}16", lambda cx, a: normal(a)),
        f"v_cvt_pk_norm_{letter}16_f16": row("f16 f16: u32", _pair(normal)),
        f"v_cvt_pk_norm_{letter}16_f32": row("f32 f32: u32", _pair(normal)),
        f"v_cvt_pk_{letter}16_f32": row("f32 f32: u32", _pair(truncate)),
    }


_ROWS: dict[str, Row] = {
    **_conversions("i"),
    **_conversions("u"),
    **{f"v_cube{p}_f32": row(alike("f32", 3), partial(_cube, p)) for p in ("id", "ma", "sc", "tc")},
    **{f"v_cvt_{name}_u8_f32": row("f32 u32 u32: u32", _insert_byte) for name in ("pk", "pkaccum")},
    "v_cvt_nearest_i32_f32": row("f32: i32", _half_up),
    "v_cvt_off_f32_i4": row("u32: f32", _sixteenths),
    "v_mullit_f32": row(alike("f32", 3), _lighting),
    "v_qsad_pk_u16_u8": _four_distances("v_sad_u8", 16),
    "v_mqsad_pk_u16_u8": _four_distances("v_msad_u8", 16),
    "v_mqsad_u32_u8": _four_distances("v_msad_u8", 32),
}

HANDLERS: dict[str, Handler] = {
    **{name: partial(general.ordinary, each) for name, each in _ROWS.items()},
    "v_pk_fmac_f16": _packed_accumulate,
}
