"""Float operations in SMT-LIB's float theory, as a `lowering` for `smtlib.script`.

This is far too slow for a compile, and serves the offline proofs. A result is a fresh constant, so
that it can be any quiet NaN.
"""

from collections.abc import Sequence

from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import FLUSH, FLUSH_RESULT, OPERATIONS
from waveproof.verify.check.smt.smtlib import literal, sort

_ARITHMETIC = {"fadd": "fp.add", "fmul": "fp.mul", "fma": "fp.fma", "fdiv": "fp.div"}
_ROUNDING = {"ffloor": "RTN", "fceil": "RTP", "ftrunc": "RTZ", "frint": "RNE"}
_NOT_FLOAT_RESULTS = frozenset({"fcmp", "fclass", "frexp_exp", "div_scale_flag"})
# These may pass an operand on, bit for bit.
_NOT_CANONICAL = frozenset({"div_scale", "frexp_mant", "fract", "trig_preop", "div_fmas"})


def _shape(width: int) -> str:
    digits = FORMATS[width].fraction_bits + 1
    return f"{width - digits} {digits}"


def _float(bits: str, width: int) -> str:
    return f"((_ to_fp {_shape(width)}) {bits})"


def _has(bits: str, mask: int, width: int) -> str:
    return f"(distinct (bvand {bits} {literal(mask, width)}) {literal(0, width)})"


def _flushed(bits: str, width: int, flush: bool) -> str:
    form = FORMATS[width]
    zero = f"(bvand {bits} {literal(form.sign, width)})"
    return f"(ite {_has(bits, form.infinity, width)} {bits} {zero})" if flush else bits


def _is_nan(bits: str, width: int) -> str:
    size = f"(bvand {bits} {literal(ones(width - 1), width)})"
    return f"(bvugt {size} {literal(FORMATS[width].infinity, width)})"


def _is_signalling(bits: str, width: int) -> str:
    return f"(and {_is_nan(bits, width)} (not {_has(bits, FORMATS[width].quiet_bit, width)}))"


def _to_integer(term: Term, x: str) -> str:
    is_signed, width = term.op == "fptosi", term.width
    form, digits = FORMATS[term.args[0].width], width - is_signed
    limit = form.power_of_two(digits) if digits <= form.bias else form.infinity
    above = _float(literal(limit, form.width), form.width)
    below = f"(fp.leq {x} (fp.neg {above}))" if is_signed else f"(fp.isNegative {x})"
    inside = f"((_ fp.to_{'s' if is_signed else 'u'}bv {width}) RTZ {x})"
    inside = f"(ite {below} {literal(is_signed << digits, width)} {inside})"
    inside = f"(ite (fp.geq {x} {above}) {literal(ones(digits), width)} {inside})"
    return f"(ite (fp.isNaN {x}) {literal(0, width)} {inside})"


def _extreme(term: Term, bits: Sequence[str], a: str, b: str) -> str:
    first, second = (a, b) if term.op.startswith("fmin") else (b, a)
    less = f"(or (fp.lt {first} {second}) (and (fp.eq {a} {b}) (fp.isNegative {first})))"
    value = f"(ite (or {less} (fp.isNaN {b})) {a} {b})"
    if not term.op.endswith("_ieee"):
        return value
    signals = " ".join(_is_signalling(operand, term.width) for operand in bits)
    return f"(ite (or {signals}) (_ NaN {_shape(term.width)}) {value})"


def _scaled(x: str, exponent: str, width: int) -> str:
    """The product is exact in a format with three more bits of exponent, and is rounded once."""
    fraction = FORMATS[width].fraction_bits
    field = width - fraction + 2
    limit = 1 << (field - 2)  # past this, every finite value overflows or underflows
    for relation, bound in (("bvsgt", limit), ("bvslt", -limit % (1 << 32))):
        exponent = (
            f"(ite ({relation} {exponent} {literal(bound, 32)}) {literal(bound, 32)} {exponent})"
        )
    biased = f"(bvadd ((_ extract {field - 1} 0) {exponent}) {literal(ones(field - 1), field)})"
    power = f"(fp #b0 {biased} {literal(0, fraction)})"
    product = f"(fp.mul RNE ((_ to_fp {field} {fraction + 1}) RNE {x}) {power})"
    return f"((_ to_fp {_shape(width)}) RNE {product})"


def _value(term: Term, bits: Sequence[str]) -> str | None:
    """The result before any flushing, if the theory has the operation."""
    op, width, source = term.op, term.width, term.args[0].width
    if op in ("sitofp", "uitofp"):
        return f"((_ to_fp{'_unsigned' * (op == 'uitofp')} {_shape(width)}) RNE {bits[0]})"
    operands = [_float(_flushed(arg, source, bool(term.value & FLUSH)), source) for arg in bits]
    x = operands[0]
    if op in _ARITHMETIC:
        return f"({_ARITHMETIC[op]} RNE {' '.join(operands)})"
    if op in _ROUNDING:
        return f"(fp.roundToIntegral {_ROUNDING[op]} {x})"
    if op.startswith(("fmin", "fmax")):
        return _extreme(term, bits, *operands)
    if op == "fldexp":
        return _scaled(x, bits[1], width)
    if op == "fconvert":
        return f"((_ to_fp {_shape(width)}) RNE {x})"
    return x if op == "fcanonicalize" else None


def _fresh(width: int, lines: list[str]) -> str:
    name = f"r{len(lines)}"
    lines.append(f"(declare-const {name} {sort(width)})")
    return name


def _split_exponent(term: Term, bits: str, lines: list[str]) -> str:
    """A normal number is its significand, in [0.5, 1), times a power of two.

    The significand of a subnormal one is left open, which can only lose a proof.
    """
    form = FORMATS[term.args[0].width]
    width, x = form.width, _flushed(bits, form.width, bool(term.value & FLUSH))
    unknown = _fresh(term.width, lines)
    if term.op == "frexp_exp":
        field = f"((_ extract {width - 2} {form.fraction_bits}) {x})"
        spare = 33 - width + form.fraction_bits
        normal = f"(bvsub ((_ zero_extend {spare}) {field}) {literal(form.bias - 1, 32)})"
        special = literal(0, 32)
        for bit in range(form.fraction_bits):
            exponent = literal((bit + 2 - form.bias - form.fraction_bits) % (1 << 32), 32)
            unknown = f"(ite {_has(x, 1 << bit, width)} {exponent} {unknown})"
    else:
        digits = f"(bvand {x} {literal(ones(width) ^ form.infinity, width)})"
        normal = f"(bvor {digits} {literal(form.power_of_two(-1), width)})"
        special = f"(ite {_is_nan(x, width)} (bvor {unknown} {literal(form.nan, width)}) {x})"
    value = _float(x, width)
    return (
        f"(ite (fp.isNormal {value}) {normal} (ite (fp.isSubnormal {value}) {unknown} {special}))"
    )


def _lowered(term: Term, args: Sequence[str], lines: list[str], exact: bool) -> str | None:
    op, width = term.op, term.width
    if op in ("fptosi", "fptoui"):
        return _to_integer(term, _float(args[0], term.args[0].width))
    if op.startswith("frexp"):
        return _split_exponent(term, args[0], lines)
    if not OPERATIONS[op].is_float or op in _NOT_FLOAT_RESULTS or op in _NOT_CANONICAL:
        return None
    result = _fresh(width, lines)
    lines.append(f"(assert (not {_is_signalling(result, width)}))")
    if (exact or op == "fcanonicalize") and (value := _value(term, args)):
        lines.append(f"(assert (= {_float(result, width)} {value}))")
    flushes = bool(term.value & (FLUSH_RESULT if op == "fconvert" else FLUSH))
    return _flushed(result, width, flushes or op.endswith("itofp"))  # no integer is subnormal


def ieee(term: Term, args: Sequence[str], lines: list[str]) -> str | None:
    """An approximate operation is any result that is quiet, and flushed if its mode says so."""
    return _lowered(term, args, lines, exact=True)


def canonical(term: Term, args: Sequence[str], lines: list[str]) -> str | None:
    """Like `ieee`, but all arithmetic counts as approximate."""
    return _lowered(term, args, lines, exact=False)
