"""Rules for the scalar unit."""

from waveproof.backend.gcn.rules.rule import Fits, Rule
from waveproof.backend.gcn.rules.variables import A, B, a, b, k, k2, k_is_low_mask, k_ones, p, q
from waveproof.specs.terms import build as T

_BINARY = {
    "add": "s_add_i32",
    "sub": "s_sub_i32",
    "mul": "s_mul_i32",
    "umulh": "s_mul_hi_u32",
    "smulh": "s_mul_hi_i32",
    "and": "s_and_b32",
    "or": "s_or_b32",
    "xor": "s_xor_b32",
    "shl": "s_lshl_b32",
    "lshr": "s_lshr_b32",
    "ashr": "s_ashr_i32",
    "umin": "s_min_u32",
    "umax": "s_max_u32",
    "smin": "s_min_i32",
    "smax": "s_max_i32",
}

# On lane masks these are the same whether or not the lanes agree.
MASK_RULES = [
    Rule("mask_and_not", T.and_(p, T.not_(q)), "s_and_not1_b{mask} d, p, q"),
    Rule("mask_or_not", T.or_(p, T.not_(q)), "s_or_not1_b{mask} d, p, q"),
    Rule("mask_not", T.not_(p), "s_not_b{mask} d, p"),
    *(
        Rule(f"mask_{op}", T.binary(op, p, q), f"s_{op}_b{{mask}} d, p, q")
        for op in ("and", "or", "xor")
    ),
]

SCALAR_RULES = [
    *(
        Rule(f"shl{n}_add", T.add(T.shl(a, n), b), f"s_lshl{n}_add_u32 d, a, b", shares=True)
        for n in (1, 2, 3, 4)
    ),
    Rule(
        "bit_field",
        T.and_(T.lshr(a, k2), k),
        "s_bfe_u32 d, a, field",
        guard=T.and_(k_is_low_mask, T.ult(k2, 32)),
        where={"field": T.or_(T.shl(k_ones, 16), k2)},
    ),
    Rule("and_not", T.and_(a, T.not_(b)), "s_and_not1_b32 d, a, b", shares=True),
    Rule("or_not", T.or_(a, T.not_(b)), "s_or_not1_b32 d, a, b", shares=True),
    Rule("abs", T.binary("smax", a, T.neg(a)), "s_abs_i32 d, a"),
    Rule("add_carry", T.add(a, T.zext(p, 32)), "scc p; s_addc_u32 d, a, 0"),
    *(Rule(op, T.binary(op, a, b), f"{name} d, a, b") for op, name in _BINARY.items()),
    Rule("popcount", T.unary("popcount", a), "s_bcnt1_i32_b32 d, a"),
    Rule("bitreverse", T.unary("bitreverse", a), "s_brev_b32 d, a"),
    Rule("clz", T.unary("clz", a), "s_clz_i32_u32 t0, a; s_min_u32 d, t0, 32"),
    Rule("ctz", T.unary("ctz", a), "s_ctz_i32_b32 t0, a; s_min_u32 d, t0, 32"),
    Rule("select", T.ite(p, a, b), "scc p; s_cselect_b32 d, a, b"),
    Rule("add_whole64", T.add(A, B), "s_add_nc_u64 d, A, B"),
    Rule("sub_whole64", T.sub(A, B), "s_sub_nc_u64 d, A, B"),
    Rule("add64", T.add(A, B), "s_add_u32 d.0, A.0, B.0; s_addc_u32 d.1, A.1, B.1"),
    Rule("sub64", T.sub(A, B), "s_sub_u32 d.0, A.0, B.0; s_subb_u32 d.1, A.1, B.1"),
    Rule("shl64", T.shl(A, B), "s_lshl_b64 d, A, B.0"),
    Rule("lshr64", T.lshr(A, B), "s_lshr_b64 d, A, B.0"),
    Rule("ashr64", T.ashr(A, B), "s_ashr_i64 d, A, B.0"),
    Rule(
        "mul_wide",
        T.mul(A, B),
        "s_mul_i32 d.0, A.0, B.0; s_mul_hi_u32 d.1, A.0, B.0",
        fits=(Fits(A, 32), Fits(B, 32)),
    ),
    *MASK_RULES,
]

_COMPARES = {"eq": ("eq_u32", "lg_u32"), "ult": ("lt_u32", "ge_u32"), "slt": ("lt_i32", "ge_i32")}

CONDITION_RULES = [
    *(
        rule
        for op, (holds, fails) in _COMPARES.items()
        for rule in (
            Rule(op, T.binary(op, a, b), f"s_cmp_{holds} a, b"),
            Rule(f"not_{op}", T.not_(T.binary(op, a, b)), f"s_cmp_{fails} a, b", shares=True),
        )
    ),
    Rule("eq64", T.eq(A, B), "s_cmp_eq_u64 A, B"),
    Rule("not_eq64", T.ne(A, B), "s_cmp_lg_u64 A, B", shares=True),
    # The scalar unit cannot order 64-bit values, but a subtraction leaves its borrow in SCC.
    Rule("ult64", T.ult(A, B), "s_sub_u32 t0, A.0, B.0; s_subb_u32 t1, A.1, B.1"),
    Rule(
        "slt64",
        T.slt(A, B),
        "s_xor_b32 t0, A.1, 0x80000000; s_xor_b32 t1, B.1, 0x80000000;"
        "s_sub_u32 t2, A.0, B.0; s_subb_u32 t3, t0, t1",
    ),
    Rule("not", T.not_(p), "s_cmp_eq_u32 p.0, 0"),
    *(
        Rule(op, T.binary(op, p, q), f"s_{op}_b32 t0, p.0, q.0")  # SCC: the result is not zero
        for op in ("and", "or", "xor")
    ),
]
