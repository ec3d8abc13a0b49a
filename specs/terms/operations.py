"""Every operation of the term language. `evaluate` and `verify.smt` give each its meaning.

Integer operations are total. A shift amount is taken modulo the width, as the chips do.
Division by zero is as in SMT-LIB. `clz` and `ctz` of zero give the width.

A float has width 16, 32 or 64 and rounds to nearest even. Which NaN an operation returns is
left open, except that it is quiet. There is no subtraction, negation or absolute value: they are
`fadd` and operations on the sign bit.
"""

from typing import NamedTuple

from waveproof.specs.terms.conversions import CONVERSIONS, Conversion
from waveproof.specs.terms.float_formats import BYTE_FORMATS

# Bits of `Term.value` on a float operation.
LESS, EQUAL, GREATER, UNORDERED = 1, 2, 4, 8  # the outcomes for which an `fcmp` holds
FLUSH = 16  # subnormal operands count as zeros of their sign
FLUSH_RESULT = 32  # `fconvert` only, whose two types may differ in mode; elsewhere FLUSH does both
FAST = 64  # the IR's instruction has every fast-math flag, so it need not round as stated
CHOOSES = 128  # a FAST `fcmp` steers a `select` with the flags, which may become a minimum
# Marks an `fmuladd` that stands for a sum and a product with `contract`, and an `fmin` or `fmax`
# that may give a NaN for a signalling one. Only a proof with no witness has these.
OPEN = 256
FUSABLE = 512  # on a product that is the addend of that `fmuladd`, and may be the one to fuse

OPERAND_WIDTHS = {"b": 1, "e": 8, "h": 16, "i": 32}  # by the letter of a signature


class Operation(NamedTuple):
    """`signature` has a letter for each operand and, after the colon, for the result.

    `w` is one width that they share, `x` is any width, and the others are in `OPERAND_WIDTHS`.
    A `loose` operation stands for any of several results, and only a witness step settles which.
    An `opaque` one is what a vector instruction makes of its operands' bits, in any float mode.
    If its result has several `words`, a term's `value` says which of them it is.
    """

    signature: str
    commutes: bool = False  # in its first two operands
    is_float: bool = False
    loose: bool = False
    opaque: bool = False
    words: int = 1


def _rows(names: str, signature: str, **flags: bool) -> dict[str, Operation]:
    return dict.fromkeys(names.split(), Operation(signature, **flags))


def _of_conversion(conversion: Conversion) -> Operation:
    letters = {width: letter for letter, width in OPERAND_WIDTHS.items()}
    operands = "".join(letters[width] for width in conversion.operand_widths)
    signature = f"{operands}:{letters[min(conversion.result_bits, 32)]}"
    return Operation(signature, opaque=True, words=conversion.result_words)


OPERATIONS: dict[str, Operation] = {
    **_rows("const var", ":x"),
    **_rows("extract zext sext", "x:x"),
    **_rows("concat", "*:x"),  # lowest part first
    **_rows("add mul umulh smulh and or xor umin umax smin smax", "ww:w", commutes=True),
    **_rows("sub udiv urem sdiv srem shl lshr ashr", "ww:w"),
    **_rows("popcount clz ctz bitreverse", "w:w"),
    **_rows("eq", "ww:b", commutes=True),
    **_rows("ult slt", "ww:b"),
    **_rows("ite", "bww:w"),
    # `unless_poison(defined, value)` is `value` where `defined` holds, and anything elsewhere.
    **_rows("unless_poison", "bw:w", loose=True),
    # Exact. `fmin` and `fmax` ignore any NaN and put -0 below +0; the `_ieee` pair differ in
    # that a signalling NaN gives a NaN. `fcanonicalize` quiets and flushes.
    **_rows("fadd fmul fmin fmax fmin_ieee fmax_ieee", "ww:w", commutes=True, is_float=True),
    **_rows("fma", "www:w", commutes=True, is_float=True),
    **_rows("fdiv frem", "ww:w", is_float=True),
    **_rows("fsqrt ffloor fceil ftrunc frint fcanonicalize", "w:w", is_float=True),
    **_rows("fldexp", "wi:w", is_float=True),
    **_rows("fcmp", "ww:b", is_float=True),
    # Bit n of the mask selects class n, numbered as in `llvm.is.fpclass`.
    **_rows("fclass", "wi:b", is_float=True),
    # Conversions to integers round toward zero and saturate, and a NaN gives 0.
    **_rows("fconvert sitofp uitofp fptosi fptoui", "x:x", is_float=True),
    # What the GCN instructions of these names compute. The second row is approximate.
    **_rows("fract frexp_mant", "w:w", is_float=True),
    **_rows("rcp rsq sqrt exp2 log2 sin cos", "w:w", is_float=True),
    **_rows("frexp_exp", "w:i", is_float=True),
    **_rows("trig_preop", "wi:w", is_float=True),
    **_rows("div_scale div_fixup", "www:w", is_float=True),
    **_rows("div_scale_flag", "www:b", is_float=True),
    **_rows("div_fmas", "wwwb:w", is_float=True),
    # Between `float` and 8 bits. A pair has its first operand low. The last takes random bits.
    **{
        f"{way}_{format}": Operation(signature, opaque=True)
        for way, signature in (("from", "e:i"), ("pair", "ii:h"), ("stochastic", "ii:e"))
        for format in BYTE_FORMATS
    },
    **{name: _of_conversion(each) for name, each in CONVERSIONS.items()},
    # Named for the format of the sum, and for that of the two pairs of factors.
    **_rows("dot2_f32_f16 dot2_f32_bf16", "iii:i", commutes=True, opaque=True),
    **_rows("dot2_f16_f16 dot2_bf16_bf16", "iih:h", commutes=True, opaque=True),
    # What the IR leaves open: fusing, and the accuracy of `!fpmath`, `afn` and library functions.
    **_rows("fmuladd", "www:w", commutes=True, is_float=True, loose=True),
    **_rows("fdiv_2.5ulp fdiv_fast fpow", "ww:w", is_float=True, loose=True),
    **_rows("fsqrt_1ulp fsqrt_fast fsin fcos", "w:w", is_float=True, loose=True),
    **_rows("fexp fexp2 fexp10 flog flog2 flog10", "w:w", is_float=True, loose=True),
}
