"""Rules for 16-bit halves of a word: packed arithmetic, packing, and reading the high half."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, product

from waveproof.backend.gcn.rules.rule import Rule
from waveproof.backend.gcn.rules.variables import a, b, c
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, intern

_PACKED = {
    "fadd": "v_pk_add_f16",
    "fmul": "v_pk_mul_f16",
    "fma": "v_pk_fma_f16",
    "fmin_ieee": "v_pk_min_f16",
    "fmax_ieee": "v_pk_max_f16",
    "add": "v_pk_add_u16",
    "sub": "v_pk_sub_u16",
    "mul": "v_pk_mul_lo_u16",
    "and": "v_and_b32",
    "or": "v_or_b32",
    "xor": "v_xor_b32",
}


def _high(word: Term) -> Term:
    return T.extract(word, 16, 16)


def _packed() -> Iterator[Rule]:
    """An operand is a pair of halves, which costs nothing if they are the two of one word."""
    for op, mnemonic in _PACKED.items():
        names = "abc" if op == "fma" else "ab"
        lows, highs = ([T.var(f"{name}{half}", 16) for name in names] for half in "01")
        pattern = T.concat(intern(op, 16, tuple(lows)), intern(op, 16, tuple(highs)))
        pairs = {name: T.concat(*pair) for name, *pair in zip(names, lows, highs, strict=True)}
        yield Rule(f"packed_{op}", pattern, f"{mnemonic} d, {', '.join(names)}", where=pairs)
    pair = T.var("a0", 16), T.var("a1", 16)
    pattern = T.concat(*(T.floating("fcanonicalize", each) for each in pair))
    yield Rule("packed_canonical", pattern, "v_pk_max_f16 d, a, a", where={"a": T.concat(*pair)})


def _packs() -> Iterator[Rule]:
    for low_is_high, high_is_high in product((True, False), repeat=2):
        low = _high(a) if low_is_high else T.var("a", 16)
        high = _high(b) if high_is_high else T.var("b", 16)
        selector = 0x05040100 + 0x0202 * low_is_high + 0x02020000 * high_is_high
        name = f"pack_{'lh'[low_is_high]}{'lh'[high_is_high]}"
        yield Rule(name, T.concat(low, high), f"v_perm_b32 d, b, a, {selector:#x}")


def _mixed() -> Iterator[Rule]:
    """A source is a `float`, or the low or the high half of a word. Those with fewest go first."""
    sources = {
        "f": lambda name: T.var(name, 32),
        "l": lambda name: T.floating("fconvert", T.var(name, 16), width=32),
        "h": lambda name: T.floating("fconvert", _high(T.var(name, 32)), width=32),
    }
    forms = [(*pair, last) for pair in combinations_with_replacement("hlf", 2) for last in "hlf"]
    for form in sorted(forms[:-1], key=lambda form: (form.count("f"), form.count("l"))):
        pattern = T.floating("fma", *(sources[k](n) for k, n in zip(form, "abc", strict=True)))
        high = sum(1 << at for at, kind in enumerate(form) if kind == "h")
        half = sum(1 << at for at, kind in enumerate(form) if kind != "f")
        code = f"v_fma_mix_f32 d, a, b, c op_sel:{high} op_sel_hi:{half}"
        yield Rule(f"mix_{''.join(form)}", pattern, code)


_WIDENED = T.floating("fconvert", _high(a), width=32)
_RAISED = T.shl(T.zext(T.var("b", 16), 32), 16)

HALF_RULES = [
    *_packed(),
    *_packs(),
    *_mixed(),
    Rule("raise_half_or", T.or_(_RAISED, c), "v_lshl_or_b32 d, b, 16, c", shares=True),
    Rule("raise_half", _RAISED, "v_lshlrev_b32 d, 16, b", shares=True),
    Rule("widen_high_half", _WIDENED, "v_cvt_f32_f16 d, a op_sel:1"),
    Rule("widen_high_sdwa", _WIDENED, "v_cvt_f32_f16 d, a dst_sel:6 src0_sel:5"),
]
