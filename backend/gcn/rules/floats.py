"""Rules for floats on the vector unit.

The selector folds a change of an operand's sign bit into the instruction's source modifiers.
"""

from collections.abc import Iterator

from waveproof.backend.gcn.rules.rule import Fits, Rule
from waveproof.backend.gcn.rules.variables import p
from waveproof.specs.gcn.isa.features import NO_FEATURE, Feature
from waveproof.specs.ir import bfloat
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import intern
from waveproof.specs.terms.float_formats import FNUZ_BYTES, OCP_BYTES

_ALL, _NARROW, _WIDE = (16, 32, 64), (16, 32), (32, 64)

# Operation, the widths that have it, and its code. `n` is a 32-bit integer.
_ARITHMETIC = [
    ("fadd", _ALL, "v_add_f{w} d, a, b"),
    ("fmul", _ALL, "v_mul_f{w} d, a, b"),
    ("fma", _ALL, "v_fma_f{w} d, a, b, c"),
    ("fmin_ieee", _ALL, "v_min_f{w} d, a, b"),
    ("fmax_ieee", _ALL, "v_max_f{w} d, a, b"),
    ("ffloor", _ALL, "v_floor_f{w} d, a"),
    ("fceil", _ALL, "v_ceil_f{w} d, a"),
    ("ftrunc", _ALL, "v_trunc_f{w} d, a"),
    ("frint", _ALL, "v_rndne_f{w} d, a"),
    ("fract", _ALL, "v_fract_f{w} d, a"),
    ("frexp_mant", _ALL, "v_frexp_mant_f{w} d, a"),
    ("frexp_exp", _WIDE, "v_frexp_exp_i32_f{w} d, a"),
    ("frexp_exp", (16,), "v_frexp_exp_i16_f16 t0, a; v_bfe_i32 d, t0, 0, 16"),
    ("fldexp", _WIDE, "v_ldexp_f{w} d, a, n"),
    ("fclass", _ALL, "v_cmp_class_f{w} d, a, n"),
    ("rcp", _ALL, "v_rcp_f{w} d, a"),
    ("rsq", _ALL, "v_rsq_f{w} d, a"),
    ("sqrt", _ALL, "v_sqrt_f{w} d, a"),
    ("exp2", _NARROW, "v_exp_f{w} d, a"),
    ("log2", _NARROW, "v_log_f{w} d, a"),
    ("sin", _NARROW, "v_sin_f{w} d, a"),
    ("cos", _NARROW, "v_cos_f{w} d, a"),
    ("trig_preop", (64,), "v_trig_preop_f64 d, a, n"),
    ("div_scale", _WIDE, "v_div_scale_f{w} d, _, a, b, c"),
    ("div_scale_flag", _WIDE, "v_div_scale_f{w} _, d, a, b, c"),
    ("div_fmas", _WIDE, "vcc p; v_div_fmas_f{w} d, a, b, c"),
    ("div_fixup", _ALL, "v_div_fixup_f{w} d, a, b, c"),
    ("fcanonicalize", _ALL, "v_max_f{w} d, a, a"),
]

# Operation, the width of its operand and of its result, and the mnemonic.
_CONVERSIONS = [
    ("fconvert", 16, 32, "v_cvt_f32_f16"),
    ("fconvert", 32, 16, "v_cvt_f16_f32"),
    ("fconvert", 32, 64, "v_cvt_f64_f32"),
    ("fconvert", 64, 32, "v_cvt_f32_f64"),
    *(("sitofp", 32, w, f"v_cvt_f{w}_i32") for w in _WIDE),
    *(("uitofp", 32, w, f"v_cvt_f{w}_u32") for w in _WIDE),
    *(("fptosi", w, 32, f"v_cvt_i32_f{w}") for w in _WIDE),
    *(("fptoui", w, 32, f"v_cvt_u32_f{w}") for w in _WIDE),
]

# The compares, by the set of outcomes for which each holds.
COMPARE_NAMES = "f lt eq le gt lg ge o u nge nlg ngt nle neq nlt t".split()  # noqa: SIM905


def _arithmetic() -> Iterator[Rule]:
    n = T.var("n", 32)
    for op, widths, code in _ARITHMETIC:
        for width in widths:
            variables = {name: T.var(name, width) for name in "abc"} | {"n": n, "p": p}
            named = code.replace(",", " ").replace(";", " ").split()
            args = [variable for name, variable in variables.items() if name in named]
            yield Rule(f"{op}{width}", T.floating(op, *args), code.format(w=width))
    # The reader spells a half's exponent so, since only its low 16 bits can be shown per compile.
    exponent = T.sext(T.extract(T.floating("frexp_exp", T.var("a", 16)), 0, 16), 32)
    yield Rule("half_exponent", exponent, "v_frexp_exp_i16_f16 t0, a; v_bfe_i32 d, t0, 0, 16")
    half = T.floating("fldexp", T.var("a", 16), n)
    yield Rule("fldexp16_small", half, "v_ldexp_f16 d, a, n", fits=(Fits(n, 16, is_signed=True),))
    yield Rule("fldexp16", half, "v_med3_i32 t0, n, -64, 64; v_ldexp_f16 d, a, t0")


def _compares() -> Iterator[Rule]:
    for width in _ALL:
        for outcomes, name in list(enumerate(COMPARE_NAMES))[1:-1]:
            pattern = intern("fcmp", 1, (T.var("a", width), T.var("b", width)), outcomes)
            yield Rule(f"fcmp_{name}{width}", pattern, f"v_cmp_{name}_f{width} d, a, b")


def _three_way() -> Iterator[Rule]:
    a, b, c = (T.var(name, 32) for name in "abc")
    for name, inner, outer in (
        ("min3", "fmin_ieee", "fmin_ieee"),
        ("max3", "fmax_ieee", "fmax_ieee"),
        ("minmax", "fmin_ieee", "fmax_ieee"),
        ("maxmin", "fmax_ieee", "fmin_ieee"),
    ):
        pattern = T.floating(outer, T.floating(inner, a, b), c)
        yield Rule(f"f{name}", pattern, f"v_{name}_f32 d, a, b, c")


def _bytes(formats: dict[str, str], needs: Feature, unless: Feature) -> Iterator[Rule]:
    a, b, byte = T.var("a", 32), T.var("b", 32), T.var("a", 8)
    for name, format in formats.items():
        for op, args, code in (
            ("from", (byte,), f"v_cvt_f32_{name} d, a"),
            ("pair", (a, b), f"v_cvt_pk_{name}_f32 d, a, b"),
            ("stochastic", (a, b), f"v_cvt_sr_{name}_f32 d, a, b"),
        ):
            pattern, title = T.floating(f"{op}_{format}", *args), format if needs else name
            yield Rule(f"{op}_{title}", pattern, code, needs=needs, unless=unless)


def _small_floats() -> Iterator[Rule]:
    a, b, c, half = *(T.var(name, 32) for name in "abc"), T.var("c", 16)
    yield from _bytes(FNUZ_BYTES, NO_FEATURE, Feature.OCP_BYTE_FLOATS)
    yield from _bytes(OCP_BYTES, Feature.OCP_BYTE_FLOATS, NO_FEATURE)
    for kind in ("f16", "bf16"):
        wide, narrow = f"dot2_f32_{kind}", f"dot2_{kind}_{kind}"
        yield Rule(wide, T.floating(wide, a, b, c), f"v_{wide} d, a, b, c")
        yield Rule(narrow, T.floating(narrow, a, b, half), f"v_{narrow} d, a, b, c")


def _to_halves() -> Iterator[Rule]:
    """Each pattern is what rewriting makes of one rounded value, or of two in a word."""
    a, b = T.var("a", 32), T.var("b", 32)
    pair = T.concat(*(T.floating("fconvert", x, width=16) for x in (a, b)))
    yield Rule("pair_f16", pair, "v_cvt_pk_f16_f32 d, a, b")
    low, high = T.lshr(bfloat.rounded(a), 16), T.and_(bfloat.rounded(b), 0xFFFF0000)
    for name, pattern, sources in (
        ("pair", T.concat(bfloat.narrow(a), bfloat.narrow(b)), "a, b"),
        ("low", low, "a, 0"),
        ("high", high, "0, b"),
        ("to", bfloat.narrow(a), "a, 0"),
    ):
        code = f"v_cvt_pk_bf16_f32 d, {sources}"
        yield Rule(f"{name}_bf16", pattern, code, shares=True, keeps_subnormals=True)


# These come before the rules for integers, which would match their tops.
PACKING_RULES = list(_to_halves())

FLOAT_RULES = [
    *_small_floats(),
    *_three_way(),
    *_arithmetic(),
    *_compares(),
    *(
        Rule(
            f"{op}{source}_to_{result}",
            T.floating(op, T.var("a", source), width=result),
            f"{mnemonic} d, a",
        )
        for op, source, result, mnemonic in _CONVERSIONS
    ),
]
