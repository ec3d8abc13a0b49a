"""Rules for integers on the vector unit."""

from collections.abc import Iterator
from itertools import product

from waveproof.backend.gcn.rules.rule import Fits, Rule
from waveproof.backend.gcn.rules.scalar import MASK_RULES
from waveproof.backend.gcn.rules.variables import (
    A,
    B,
    C,
    K,
    a,
    b,
    c,
    k,
    k2,
    k_is_low_mask,
    k_ones,
    p,
)
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_BINARY = {
    "add": "v_add_nc_u32 d, a, b",
    "sub": "v_sub_nc_u32 d, a, b",
    "mul": "v_mul_lo_u32 d, a, b",
    "umulh": "v_mul_hi_u32 d, a, b",
    "smulh": "v_mul_hi_i32 d, a, b",
    "and": "v_and_b32 d, a, b",
    "or": "v_or_b32 d, a, b",
    "xor": "v_xor_b32 d, a, b",
    "shl": "v_lshlrev_b32 d, b, a",
    "lshr": "v_lshrrev_b32 d, b, a",
    "ashr": "v_ashrrev_i32 d, b, a",
    "umin": "v_min_u32 d, a, b",
    "umax": "v_max_u32 d, a, b",
    "smin": "v_min_i32 d, a, b",
    "smax": "v_max_i32 d, a, b",
}
_EXTREMES = {"umin": "min3_u32", "umax": "max3_u32", "smin": "min3_i32", "smax": "max3_i32"}
_COMPARES = {"eq": ("eq_u", "ne_u"), "ult": ("lt_u", "ge_u"), "slt": ("lt_i", "ge_i")}

_U24 = (Fits(a, 24), Fits(b, 24))
_I24 = (Fits(a, 24, is_signed=True), Fits(b, 24, is_signed=True))
_U32 = (Fits(A, 32), Fits(B, 32))


def _funnel(name: str, join: str) -> Rule:
    return Rule(
        name,
        T.binary(join, T.shl(a, k), T.lshr(b, k2)),
        "v_alignbit_b32 d, a, b, k2",
        guard=T.and_(T.eq(T.add(k, k2), 32), T.ult(T.add(k, -1), 31)),
        shares=True,
    )


def _scaled_index(name: str, is_signed: bool) -> Rule:
    """One multiply-add forms an address that would take an extension, a shift and two adds."""
    return Rule(
        name,
        T.add(T.shl(A, K), C),
        f"v_mad_{'i64_i32' if is_signed else 'u64_u32'} d, _, A.0, scale, C",
        guard=T.ult(K, 31),
        fits=(Fits(A, 32, is_signed),),
        where={"scale": T.shl(T.const(1, 32), T.extract(K, 0, 32))},
        shares=True,
    )


def _compares(op: str, x: Term, y: Term) -> list[Rule]:
    holds, fails = (f"v_cmp_{name}{x.width} d, {x.name}, {y.name}" for name in _COMPARES[op])
    return [
        Rule(f"{op}{x.width}", T.binary(op, x, y), holds),
        Rule(f"not_{op}{x.width}", T.not_(T.binary(op, x, y)), fails, shares=True),
    ]


def _products_of_low_bits() -> Iterator[Rule]:
    """A 24-bit multiply extends its own operands."""
    low_a, low_b = (T.sext(T.extract(x, 0, 24), 32) for x in (a, b))
    for name, other, fits in (("both", low_b, ()), ("one", b, _I24[1:])):
        product = T.mul(low_a, other)
        yield Rule(f"mad_low24_{name}", T.add(product, c), "v_mad_i32_i24 d, a, b, c", fits=fits)
        yield Rule(f"mul_low24_{name}", product, "v_mul_i32_i24 d, a, b", fits=fits)


def _saturating() -> Iterator[Rule]:
    """The forms that the reader gives to `llvm.uadd.sat` and its kin, and limits on both sides."""
    yield Rule(
        "add_saturating", T.add(T.binary("umin", a, T.not_(b)), b), "v_add_nc_u32 d, a, b clamp:1"
    )
    yield Rule("sub_saturating", T.sub(T.binary("umax", a, b), b), "v_sub_nc_u32 d, a, b clamp:1")
    zero = T.const(0, 32)
    for op, lowers in (("add", T.slt(b, zero)), ("sub", T.slt(zero, b))):
        exact = T.binary(op, a, b)
        limit, overflows = T.xor(T.ashr(exact, 31), 1 << 31), T.xor(T.slt(exact, a), lowers)
        code = f"v_{op}_nc_i32 d, a, b clamp:1"
        yield Rule(f"{op}_saturating_signed", T.ite(overflows, limit, exact), code, shares=True)
    for sign, kind, less in (("s", "i", T.slt), ("u", "u", T.ult)):
        raised = T.binary(f"{sign}min", T.binary(f"{sign}max", a, k), k2)
        lowered = T.binary(f"{sign}max", T.binary(f"{sign}min", a, k2), k)
        for name, pattern in (("raised", raised), ("lowered", lowered)):
            yield Rule(f"{sign}clamp_{name}", pattern, f"v_med3_{kind}32 d, a, k, k2", less(k, k2))


def _by_truth_table() -> Iterator[Rule]:
    """The pairs of bitwise operations that have no instruction of their own on gfx9."""
    columns = {a: T.const(0xF0, 32), b: T.const(0xCC, 32), c: T.const(0xAA, 32)}
    for inner, outer in product(("and", "or", "xor"), repeat=2):
        if outer != "or" or inner == "xor":
            pattern = T.binary(outer, T.binary(inner, a, b), c)
            table = T.substitute(pattern, dict(columns)).value
            yield Rule(f"table_{inner}_{outer}", pattern, f"v_bitop3_b32 d, a, b, c bitop3:{table}")


# Each of these is an instruction that the rules after it would only use in part.
ATOMS = [
    _funnel("funnel_or", "or"),
    _funnel("funnel_add", "add"),
    Rule("bit_select", T.xor(T.and_(T.xor(b, c), a), c), "v_bfi_b32 d, a, b, c", shares=True),
    *(
        Rule(
            f"bit_select_{op}",
            T.binary(op, T.and_(a, b), T.and_(T.not_(a), c)),
            "v_bfi_b32 d, a, b, c",
            shares=True,
        )
        for op in ("or", "xor", "add")
    ),
    Rule(
        "bit_field",
        T.and_(T.lshr(a, b), k),
        "v_bfe_u32 d, a, b, size",
        guard=k_is_low_mask,
        where={"size": k_ones},
        shares=True,
    ),
]

VECTOR_RULES = [
    *ATOMS,
    *_saturating(),
    *_products_of_low_bits(),
    Rule("mad_u24", T.add(T.mul(a, b), c), "v_mad_u32_u24 d, a, b, c", fits=_U24),
    Rule("mad_i24", T.add(T.mul(a, b), c), "v_mad_i32_i24 d, a, b, c", fits=_I24),
    Rule("add_carry", T.add(a, T.zext(p, 32)), "v_add_co_ci_u32 d, _, 0, a, p", shares=True),
    Rule("add3", T.add(T.add(a, b), c), "v_add3_u32 d, a, b, c"),
    Rule("shl_add", T.add(T.shl(a, b), c), "v_lshl_add_u32 d, a, b, c", shares=True),
    Rule("xor_add", T.add(T.xor(a, b), c), "v_xad_u32 d, a, b, c"),
    Rule("sub_borrow", T.sub(a, T.zext(p, 32)), "v_sub_co_ci_u32 d, _, a, 0, p", shares=True),
    Rule("popcount_add", T.add(T.unary("popcount", a), b), "v_bcnt_u32_b32 d, a, b"),
    Rule("add_shl", T.shl(T.add(a, b), c), "v_add_lshl_u32 d, a, b, c"),
    Rule("shl_or", T.or_(T.shl(a, b), c), "v_lshl_or_b32 d, a, b, c", shares=True),
    Rule("and_or", T.or_(T.and_(a, b), c), "v_and_or_b32 d, a, b, c"),
    Rule("or3", T.or_(T.or_(a, b), c), "v_or3_b32 d, a, b, c"),
    Rule("or_not", T.or_(T.not_(a), b), "v_bfi_b32 d, a, b, -1", shares=True),
    Rule("and_not", T.and_(T.not_(a), b), "v_bfi_b32 d, a, 0, b", shares=True),
    Rule("xor3", T.xor(T.xor(a, b), c), "v_xor3_b32 d, a, b, c"),
    *_by_truth_table(),
    Rule("mul_u24", T.mul(a, b), "v_mul_u32_u24 d, a, b", fits=_U24),
    Rule("mul_i24", T.mul(a, b), "v_mul_i32_i24 d, a, b", fits=_I24),
    *(
        Rule(f"{op}3", T.binary(op, T.binary(op, a, b), c), f"v_{name} d, a, b, c")
        for op, name in _EXTREMES.items()
    ),
    *(Rule(op, T.binary(op, a, b), code) for op, code in _BINARY.items()),
    Rule("popcount", T.unary("popcount", a), "v_bcnt_u32_b32 d, a, 0"),
    Rule("bitreverse", T.unary("bitreverse", a), "v_bfrev_b32 d, a"),
    Rule("clz", T.unary("clz", a), "v_clz_i32_u32 t0, a; v_min_u32 d, 32, t0"),
    Rule("ctz", T.unary("ctz", a), "v_ctz_i32_b32 t0, a; v_min_u32 d, 32, t0"),
    Rule("select", T.ite(p, a, b), "v_cndmask_b32 d, b, a, p"),
    Rule(
        "funnel",
        T.extract(T.lshr(A, B), 0, 32),
        "v_alignbit_b32 d, A.1, A.0, B.0",
        fits=(Fits(B, 5),),
    ),
    _scaled_index("scaled_index_unsigned", is_signed=False),
    _scaled_index("scaled_index_signed", is_signed=True),
    Rule("signed_index", T.add(T.concat(a, T.ashr(a, 31)), C), "v_mad_i64_i32 d, _, a, 1, C"),
    Rule(
        "mad_wide_signed",
        T.add(T.concat(T.mul(a, b), T.binary("smulh", a, b)), C),
        "v_mad_i64_i32 d, _, a, b, C",
    ),
    Rule("mad_wide", T.add(T.mul(A, B), C), "v_mad_u64_u32 d, _, A.0, B.0, C", fits=_U32),
    Rule("mul_wide", T.mul(A, B), "v_mad_u64_u32 d, _, A.0, B.0, 0", fits=_U32),
    Rule(
        "shl_add64",
        T.add(T.shl(A, K), C),
        "v_lshl_add_u64 d, A, n, C",
        guard=T.ult(K, 5),
        where={"n": T.extract(K, 0, 32)},
        shares=True,
    ),
    Rule("add64_whole", T.add(A, B), "v_lshl_add_u64 d, A, 0, B"),
    Rule(
        "add64", T.add(A, B), "v_add_co_u32 d.0, t0, A.0, B.0; v_add_co_ci_u32 d.1, _, A.1, B.1, t0"
    ),
    Rule(
        "sub64", T.sub(A, B), "v_sub_co_u32 d.0, t0, A.0, B.0; v_sub_co_ci_u32 d.1, _, A.1, B.1, t0"
    ),
    Rule("shl64", T.shl(A, B), "v_lshlrev_b64 d, B.0, A"),
    Rule("lshr64", T.lshr(A, B), "v_lshrrev_b64 d, B.0, A"),
    Rule("ashr64", T.ashr(A, B), "v_ashrrev_i64 d, B.0, A"),
    *(rule for op in _COMPARES for x, y in ((a, b), (A, B)) for rule in _compares(op, x, y)),
    *MASK_RULES,
]
