"""Rules for `float` on the scalar unit, from RDNA 3.5 on. It has no source modifiers."""

from waveproof.backend.gcn.rules.floats import COMPARE_NAMES
from waveproof.backend.gcn.rules.rule import Rule
from waveproof.backend.gcn.rules.variables import a, b
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import intern

_BINARY = {"fadd": "add", "fmul": "mul", "fmin_ieee": "min", "fmax_ieee": "max"}
_UNARY = {
    **{"ffloor": "floor_f32", "fceil": "ceil_f32", "ftrunc": "trunc_f32", "frint": "rndne_f32"},
    **{"sitofp": "cvt_f32_i32", "uitofp": "cvt_f32_u32"},
    **{"fptosi": "cvt_i32_f32", "fptoui": "cvt_u32_f32"},
}
SCALAR_FLOAT_OPERATIONS = frozenset({*_BINARY, *_UNARY, "fcanonicalize", "fcmp"})

SCALAR_FLOAT_RULES = [
    Rule("fsub", T.floating("fadd", a, T.fneg(b)), "s_sub_f32 d, a, b", shares=True),
    *(Rule(op, T.floating(op, a, b), f"s_{name}_f32 d, a, b") for op, name in _BINARY.items()),
    *(Rule(op, T.floating(op, a, width=32), f"s_{name} d, a") for op, name in _UNARY.items()),
    Rule("fcanonicalize", T.floating("fcanonicalize", a), "s_max_f32 d, a, a"),
]

FLOAT_CONDITION_RULES = [
    Rule(f"fcmp_{name}", intern("fcmp", 1, (a, b), outcomes), f"s_cmp_{name}_f32 a, b")
    for outcomes, name in list(enumerate(COMPARE_NAMES))[1:-1]
]
