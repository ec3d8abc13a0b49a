"""Rules for values of fewer than 32 bits. Each function gives the rules for one set of widths."""

from waveproof.backend.gcn.rules.rule import Rule, Unit
from waveproof.backend.gcn.rules.variables import p
from waveproof.specs.terms import build as T

# Junk above the operands of these operations stays above the result.
_ARITHMETIC = {
    "add": ("s_add_i32", "v_add_nc_u32"),
    "sub": ("s_sub_i32", "v_sub_nc_u32"),
    "mul": ("s_mul_i32", "v_mul_lo_u32"),
    "and": ("s_and_b32", "v_and_b32"),
    "or": ("s_or_b32", "v_or_b32"),
    "xor": ("s_xor_b32", "v_xor_b32"),
}


def _either(unit: Unit, scalar: str, vector: str) -> str:
    return vector if unit is Unit.VECTOR else scalar


def arithmetic(unit: Unit, width: int) -> list[Rule]:
    a, b, k = (T.var(name, width) for name in "abk")
    rules = []
    for op, names in _ARITHMETIC.items():
        name = _either(unit, *names)
        if name == "v_mul_lo_u32" and width <= 24:
            name = "v_mul_u32_u24"
        rules.append(Rule(f"{op}{width}", T.binary(op, a, b), f"{name} d, a, b"))
    select = _either(unit, "scc p; s_cselect_b32 d, a, b", "v_cndmask_b32 d, b, a, p")
    shift = _either(unit, "s_lshl_b32 d, a, n", "v_lshlrev_b32 d, n, a")
    return [
        *rules,
        Rule(f"select{width}", T.ite(p, a, b), select),
        Rule(f"shl{width}", T.shl(a, k), shift, T.ult(k, width), where={"n": T.zext(k, 32)}),
    ]


def from_truth(unit: Unit, width: int) -> list[Rule]:
    code = _either(unit, "scc p; s_cselect_b32 d, {}, 0", "v_cndmask_b32 d, 0, {}, p")
    return [
        Rule(f"zext1_to_{width}", T.zext(p, width), code.format(1)),
        Rule(f"sext1_to_{width}", T.sext(p, width), code.format(-1)),
    ]


def field(unit: Unit, source: int, low: int, size: int) -> list[Rule]:
    """`size` bits from bit `low` of a value, within one word of it."""
    pattern = T.extract(T.var("a", source), low, size)
    name, word, bit = f"extract{source}_{low}_{size}", f"a.{low // 32}", low % 32
    if size > 1:
        code = _either(unit, f"s_lshr_b32 d, {word}, {bit}", f"v_lshrrev_b32 d, {bit}, {word}")
        return [Rule(name, pattern, code)] if unit is not Unit.CONDITION else []
    if unit is Unit.SCALAR:
        return []
    vector = f"v_and_b32 t0, {1 << bit}, {word}; v_cmp_ne_u32 d, 0, t0"
    return [Rule(name, pattern, _either(unit, f"s_bitcmp1_b32 {word}, {bit}", vector))]


def extension(unit: Unit, source: int, low: int, size: int, width: int) -> list[Rule]:
    """Such a field, extended to `width`."""
    inner = T.extract(T.var("a", source), low, size)
    word, bit = f"a.{low // 32}", low % 32
    scalar_field, vector_field = f"{word}, {size << 16 | bit}", f"{word}, {bit}, {size}"
    zero = _either(unit, f"s_bfe_u32 d, {scalar_field}", f"v_bfe_u32 d, {vector_field}")
    sign = _either(unit, f"s_bfe_i32 d, {scalar_field}", f"v_bfe_i32 d, {vector_field}")
    if bit == 0:
        mask = (1 << size) - 1
        zero = _either(unit, f"s_and_b32 d, {word}, {mask}", f"v_and_b32 d, {mask}, {word}")
    elif bit + size == 32:
        zero = _either(unit, f"s_lshr_b32 d, {word}, {bit}", f"v_lshrrev_b32 d, {bit}, {word}")
        sign = _either(unit, f"s_ashr_i32 d, {word}, {bit}", f"v_ashrrev_i32 d, {bit}, {word}")
    name = f"{source}_{low}_{size}_to_{width}"
    return [
        Rule(f"zext{name}", T.zext(inner, width), zero, shares=True),
        Rule(f"sext{name}", T.sext(inner, width), sign, shares=True),
    ]
