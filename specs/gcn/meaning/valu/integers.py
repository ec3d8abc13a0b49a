"""The vector ALU's integer instructions."""

from collections.abc import Callable
from functools import partial, reduce

from waveproof.specs.gcn.meaning import integers
from waveproof.specs.gcn.meaning.context import Context
from waveproof.specs.gcn.meaning.integers import Binary, bits_at, operation, pieces, shift
from waveproof.specs.gcn.meaning.valu.rows import Row, alike, plain, row
from waveproof.specs.ir.amdgcn import by_truth_table, next_random, permute, shifted_bytes
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_ONE, _TWO, _THREE = (alike("u32", count) for count in (1, 2, 3))


def _arithmetic(signature: str, function: Callable[..., Term]) -> Row:
    """With `clamp`, the exact result is saturated to the result's type."""
    is_signed, width = signature.split()[-1][0] == "i", int(signature.split()[-1][1:])

    def clamped(*args: Term) -> Term:
        exact = function(*(T.resize(arg, 64, is_signed) for arg in args))
        return integers.saturate(exact, width, is_signed)

    return plain(signature, function, clamped)


def _by_table(cx: Context, *args: Term) -> Term:
    return by_truth_table(cx.modifier("bitop3"), *args)


def _swapped(function: Callable[..., tuple[Term, Term]]) -> Callable[..., tuple[Term, Term]]:
    return lambda a, b, *carry: function(b, a, *carry)


def _carrying(name: str, function: Callable[..., tuple[Term, Term]], limit: int) -> dict[str, Row]:
    def clamped(*args: Term) -> tuple[Term, Term]:
        value, carry = function(*args)
        return T.ite(carry, T.const(limit, 32), value), carry

    return {
        f"v_{name}_co_u32": plain("u32 u32: u32 m", function, clamped),
        f"v_{name}_co_ci_u32": plain("u32 u32 m: u32 m", function, clamped),
    }


def _u24(a: Term) -> Term:
    return T.and_(a, 0xFFFFFF)


def _i24(a: Term) -> Term:
    return T.sext(T.extract(a, 0, 24), a.width)


def _narrow_products(kind: str, narrow: Callable[[Term], Term]) -> dict[str, Row]:
    def product(a: Term, b: Term) -> Term:
        return T.mul(narrow(a), narrow(b))

    def widened_mad(a: Term, b: Term, c: Term) -> Term:
        return T.add(T.mul(*(T.resize(x, c.width, kind == "i") for x in (a, b))), c)

    high = operation("smulh" if kind == "i" else "umulh")
    word, name = f"{kind}32", f"{kind}32_{kind}24"
    return {
        f"v_mul_{name}": _arithmetic(alike(word, 2), product),
        f"v_mul_hi_{name}": plain(_TWO, lambda a, b: high(narrow(a), narrow(b))),
        f"v_mad_{name}": _arithmetic(alike(word, 3), lambda a, b, c: T.add(product(a, b), c)),
        f"v_mad_{word}_{kind}16": _arithmetic(f"{kind}16 {kind}16 {word}: {word}", widened_mad),
    }


def _mad_u64(a: Term, b: Term, c: Term) -> tuple[Term, Term]:
    return integers.add_with_carry(T.mul(T.zext(a, 64), T.zext(b, 64)), c)


def _mad_i64(a: Term, b: Term, c: Term) -> tuple[Term, Term]:
    """The mask is bit 64 of the exact result."""
    total, overflow = integers.signed_add(T.mul(T.sext(a, 64), T.sext(b, 64)), c)
    return total, T.xor(integers.sign_bit(total), overflow)


def _align(high: Term, low: Term, distance: Term) -> Term:
    return bits_at(T.concat(low, high), T.and_(distance, 31), 32)


def _distances(width: int, skip_zeros: bool, a: Term, b: Term, c: Term) -> Term:
    for x, y in zip(pieces(a, width), pieces(b, width), strict=True):
        distance = T.zext(T.sub(T.binary("umax", x, y), T.binary("umin", x, y)), 32)
        c = T.add(c, T.ite(T.eq(y, 0), T.const(0, 32), distance) if skip_zeros else distance)
    return c


def _average_bytes(*args: Term) -> Term:
    def average(a: Term, b: Term, rounding: Term) -> Term:
        total = T.add(T.add(T.zext(a, 9), T.zext(b, 9)), T.zext(T.extract(rounding, 0, 1), 9))
        return T.extract(total, 1, 8)

    return T.concat(*map(average, *(pieces(arg, 8) for arg in args)))


def _bits_below_lane(word: int, cx: Context, bits: Term, base: Term) -> Term:
    below = T.extract(integers.low_ones(cx.state.lane(), 64), 32 * word, 32)
    return T.add(T.unary("popcount", T.and_(bits, below)), base)


def _packed_saturated(is_signed: bool, *args: Term) -> Term:
    return T.concat(*(integers.saturate(T.resize(a, 64, is_signed), 16, is_signed) for a in args))


def _chained(first: Binary, second: Binary, kind: str = "u32") -> Row:
    return plain(alike(kind, 3), lambda a, b, c: second(first(a, b), c))


def _rows_of_kind(kind: str) -> dict[str, Row]:
    prefix = "s" if kind[0] == "i" else "u"
    low, high = operation(f"{prefix}min"), operation(f"{prefix}max")
    two = alike(kind, 2)
    return {
        f"v_add_nc_{kind}": _arithmetic(two, T.add),
        f"v_sub_nc_{kind}": _arithmetic(two, T.sub),
        f"v_min_{kind}": plain(two, low),
        f"v_max_{kind}": plain(two, high),
        f"v_min3_{kind}": _chained(low, low, kind),
        f"v_max3_{kind}": _chained(high, high, kind),
        f"v_med3_{kind}": plain(alike(kind, 3), partial(integers.median, low, high)),
    }


def _reversed_shift(op: str, amount: Term, value: Term) -> Term:
    return shift(op, value, amount)


def _rows_of_width(w: int) -> dict[str, Row]:
    signature = f"u{min(w, 32)} u{w}: u{w}"
    rows = {
        f"v_lshlrev_b{w}": plain(signature, partial(_reversed_shift, "shl")),
        f"v_lshrrev_b{w}": plain(signature, partial(_reversed_shift, "lshr")),
        f"v_ashrrev_i{w}": plain(signature, partial(_reversed_shift, "ashr")),
    }
    if w < 64:
        # A move and a selection take `neg` and `abs`, so their sources count as floats.
        rows[f"v_mov_b{w}"] = plain(f"f{w}: u{w}", lambda a: a)
        rows[f"v_cndmask_b{w}"] = plain(f"f{w} f{w} m: u{w}", lambda a, b, c: T.ite(c, b, a))
        rows[f"v_not_b{w}"] = plain(alike(f"u{w}", 1), T.not_)
        rows |= {f"v_{op}_b{w}": plain(signature, operation(op)) for op in ("and", "or", "xor")}
        rows |= _rows_of_kind(f"u{w}") | _rows_of_kind(f"i{w}")
    return rows


def _mad(a: Term, b: Term, c: Term) -> Term:
    return T.add(T.mul(a, b), c)


def _shift_and_add(a: Term, distance: Term, b: Term) -> Term:
    """Three bits of the distance count, and one above 4 shifts nothing."""
    bits = T.zext(T.extract(distance, 0, 3), 64)
    return T.add(T.ite(T.ult(bits, 5), T.shl(a, bits), a), b)


def _dot(width: int, a_signed: bool, b_signed: bool, a: Term, b: Term, c: Term) -> Term:
    """Only the low words of `a` and `b` count, so that `_arithmetic` may widen them."""
    xs, ys = (pieces(T.extract(word, 0, 32), width) for word in (a, b))
    products = [
        T.mul(T.resize(x, c.width, a_signed), T.resize(y, c.width, b_signed))
        for x, y in zip(xs, ys, strict=True)
    ]
    return reduce(T.add, products, c)


def dot_product(width: int, a_signed: bool, b_signed: bool, kind: str) -> Row:
    return _arithmetic(alike(kind, 3), partial(_dot, width, a_signed, b_signed))


ROWS: dict[str, Row] = {
    **_rows_of_width(16),
    **_rows_of_width(32),
    **_rows_of_width(64),
    **_carrying("add", integers.add_with_carry, -1),
    **_carrying("sub", integers.subtract_with_borrow, 0),
    **_carrying("subrev", _swapped(integers.subtract_with_borrow), 0),
    "v_subrev_nc_u32": _arithmetic(_TWO, lambda a, b: T.sub(b, a)),
    "v_subrev_u16": _arithmetic(alike("u16", 2), lambda a, b: T.sub(b, a)),
    "v_mul_lo_u16": plain(alike("u16", 2), T.mul),
    "v_mul_lo_u32": plain(_TWO, T.mul),
    "v_mul_hi_u32": plain(_TWO, operation("umulh")),
    "v_mul_hi_i32": plain(_TWO, operation("smulh")),
    **_narrow_products("u", _u24),
    **_narrow_products("i", _i24),
    **{
        f"v_mad_{legacy}{kind}": _arithmetic(alike(kind, 3), _mad)
        for kind in ("u16", "i16")
        for legacy in ("", "legacy_")
    },
    "v_mad_u64_u32": plain("u32 u32 u64: u64 m", _mad_u64),
    "v_mad_i64_i32": plain("i32 i32 i64: i64 m", _mad_i64),
    "v_xnor_b32": plain(_TWO, lambda a, b: T.not_(T.xor(a, b))),
    "v_add3_u32": _chained(T.add, T.add),
    "v_or3_b32": _chained(T.or_, T.or_),
    "v_xor3_b32": _chained(T.xor, T.xor),
    "v_xad_u32": _chained(T.xor, T.add),
    "v_and_or_b32": _chained(T.and_, T.or_),
    "v_lshl_or_b32": _chained(T.shl, T.or_),
    "v_lshl_add_u32": _chained(T.shl, T.add),
    "v_add_lshl_u32": _chained(T.add, T.shl),
    "v_minmax_u32": _chained(operation("umin"), operation("umax")),
    "v_maxmin_u32": _chained(operation("umax"), operation("umin")),
    "v_minmax_i32": _chained(operation("smin"), operation("smax"), "i32"),
    "v_maxmin_i32": _chained(operation("smax"), operation("smin"), "i32"),
    "v_bfe_u32": plain(_THREE, integers.unsigned_field),
    "v_bfe_i32": plain(_THREE, integers.signed_field),
    "v_bfi_b32": plain(_THREE, lambda a, b, c: T.or_(T.and_(a, b), T.and_(T.not_(a), c))),
    "v_bfm_b32": plain(_TWO, integers.bit_mask),
    "v_alignbit_b32": plain(_THREE, _align),
    "v_alignbyte_b32": plain(_THREE, lambda a, b, c: _align(a, b, T.shl(c, 3))),
    "v_perm_b32": plain(_THREE, permute),
    "v_bfrev_b32": plain(_ONE, partial(T.unary, "bitreverse")),
    "v_bcnt_u32_b32": plain(_TWO, lambda a, b: T.add(T.unary("popcount", a), b)),
    "v_clz_i32_u32": plain(_ONE, partial(integers.count_or_all_ones, "clz")),
    "v_ctz_i32_b32": plain(_ONE, partial(integers.count_or_all_ones, "ctz")),
    "v_cls_i32": plain(_ONE, integers.leading_signs),
    "v_mbcnt_lo_u32_b32": row(_TWO, partial(_bits_below_lane, 0)),
    "v_mbcnt_hi_u32_b32": row(_TWO, partial(_bits_below_lane, 1)),
    "v_sad_u8": plain(_THREE, partial(_distances, 8, False)),
    "v_sad_u16": plain(_THREE, partial(_distances, 16, False)),
    "v_sad_u32": plain(_THREE, partial(_distances, 32, False)),
    "v_msad_u8": plain(_THREE, partial(_distances, 8, True)),
    "v_sad_hi_u8": _chained(
        lambda a, b: T.shl(_distances(8, False, a, b, T.const(0, 32)), 16), T.add
    ),
    "v_lerp_u8": plain(_THREE, _average_bytes),
    "v_cvt_u32_u16": plain("u16: u32", lambda a: T.zext(a, 32)),
    "v_cvt_i32_i16": plain("i16: i32", lambda a: T.sext(a, 32)),
    "v_cvt_pk_u16_u32": plain(_TWO, partial(_packed_saturated, False)),
    "v_cvt_pk_i16_i32": plain(_TWO, partial(_packed_saturated, True)),
    "v_sat_pk_u8_i16": plain(
        "u32: u16", lambda a: T.concat(*(integers.saturate(x, 8, False) for x in pieces(a, 16)))
    ),
    **{f"v_dot{32 // w}c_i32_i{w}": dot_product(w, True, True, "i32") for w in (4, 8, 16)},
    **{f"v_accvgpr_{way}_b32": plain("u32: u32", lambda a: a) for way in ("read", "write", "mov")},
    **{f"v_bitop3_b{w}": row(alike(f"u{w}", 3), _by_table) for w in (16, 32)},
    **{
        f"v_ashr_pk_{k}8_i32": plain("i32 i32 u32: u16", partial(shifted_bytes, k == "i"))
        for k in "iu"
    },
    "v_prng_b32": plain(_ONE, next_random),
    "v_mov_b64": plain("u64: u64", lambda a: a),
    "v_lshl_add_u64": plain("u64 u32 u64: u64", _shift_and_add),
}

COMPARISONS: dict[str, Row] = {
    f"{name}_{letter}{width}": plain(f"{letter}{width} {letter}{width}: m", relation)
    for letter in "iu"
    for width in (16, 32, 64)
    for name, relation in {
        **integers.relations(letter == "i"),
        "f": lambda a, b: T.FALSE,
        "t": lambda a, b: T.TRUE,
    }.items()
}
