"""The float operations over lanes of bit patterns.

Every format is computed in doubles and then rounded. For the basic operations that is exact,
because a double has more than twice the digits of a single. Every NaN that comes out is the
default one, so that two equivalent computations give the same bits.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from waveproof.specs.terms import evaluate_arithmetic as arithmetic
from waveproof.specs.terms.evaluate_integers import U64, Function, Lanes, as_signed, lane_by_lane
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import ones, signed
from waveproof.specs.terms.operations import (
    EQUAL,
    FLUSH,
    FLUSH_RESULT,
    GREATER,
    LESS,
    OPERATIONS,
    UNORDERED,
)

_FLOAT_TYPES: dict[int, Any] = {16: np.float16, 32: np.float32, 64: np.float64}
_BIT_TYPES: dict[int, Any] = {16: np.uint16, 32: np.uint32, 64: np.uint64}


def _flushed(bits: Lanes, width: int) -> Lanes:
    form = FORMATS[width]
    return np.where(bits & form.infinity, bits, bits & form.sign)


def to_doubles(bits: Lanes, width: int, flush: bool = False) -> Lanes:
    if flush:
        bits = _flushed(bits, width)
    floats: Lanes = bits.astype(_BIT_TYPES[width], copy=False).view(_FLOAT_TYPES[width])
    return floats.astype(np.float64, copy=False)


def from_doubles(doubles: Lanes, width: int, flush: bool = False) -> Lanes:
    bits = doubles.astype(_FLOAT_TYPES[width], copy=False).view(_BIT_TYPES[width]).astype(U64)
    bits[np.isnan(doubles)] = FORMATS[width].nan
    return _flushed(bits, width) if flush else bits


def _extended(function: Function) -> Function:
    """With the platform's extra digits, a double comes out correctly rounded all but always."""
    return lambda *args: function(*[a.astype(np.longdouble) for a in args]).astype(np.float64)


def _names(names: str, function: Function) -> dict[str, Function]:
    return dict.fromkeys(names.split(), function)


_IN_ANY_FORMAT: dict[str, Function] = {
    "fadd": np.add,
    "fmul": np.multiply,
    **_names("fdiv fdiv_2.5ulp fdiv_fast", np.divide),
    "frem": np.fmod,
    **_names("fmin fmin_ieee", arithmetic.minimum),
    **_names("fmax fmax_ieee", lambda a, b: -arithmetic.minimum(-a, -b)),
    **_names("fsqrt sqrt fsqrt_1ulp fsqrt_fast", np.sqrt),
    "ffloor": np.floor,
    "fceil": np.ceil,
    "ftrunc": np.trunc,
    "frint": np.rint,
    **_names("fcanonicalize fconvert", lambda a: a),
    "fldexp": arithmetic.ldexp,
    "frexp_mant": lambda a: np.frexp(a)[0],
    "frexp_exp": lambda a: np.where(np.isfinite(a), np.frexp(a)[1], 0),
    "trig_preop": arithmetic.trig_preop,
    "rcp": np.reciprocal,
    "rsq": _extended(lambda a: 1 / np.sqrt(a)),
    "sin": arithmetic.sine_of_turns,
    "cos": arithmetic.cosine_of_turns,
    **_names("exp2 fexp2", _extended(np.exp2)),
    **_names("log2 flog2", _extended(np.log2)),
    "fexp": _extended(np.exp),
    "fexp10": _extended(lambda a: 10**a),
    "flog": _extended(np.log),
    "flog10": _extended(np.log10),
    "fsin": _extended(np.sin),
    "fcos": _extended(np.cos),
    "fpow": _extended(np.power),
}

# These take the width before their operands.
_BY_FORMAT: dict[str, Function] = {
    **_names("fma fmuladd", arithmetic.fma),
    "fract": arithmetic.fract,
    "div_scale": lambda *args: arithmetic.div_scale(*args)[0],
    "div_scale_flag": lambda *args: arithmetic.div_scale(*args)[1],
    "div_fmas": arithmetic.div_fmas,
    "div_fixup": arithmetic.div_fixup,
}

# In 32 bits the chips have no subnormals for these, whatever the mode.
_ALWAYS_FLUSHED = frozenset({"rcp", "rsq", "sqrt", "exp2", "log2"})


def _compare(outcomes: int, a: Lanes, b: Lanes) -> Lanes:
    outcome = np.where(a < b, LESS, np.where(a > b, GREATER, np.where(a == b, EQUAL, UNORDERED)))
    result: Lanes = (outcome & outcomes) != 0
    return result


def _class_number(bits: Lanes, width: int) -> Lanes:
    form = FORMATS[width]
    limits = [1, 1 << form.fraction_bits, form.infinity, form.infinity + 1, form.nan]
    # 0 to 3 are zero, subnormal, normal and infinite. 4 and 5 are signalling and quiet NaNs.
    size = np.searchsorted(np.array(limits, U64), bits & (form.sign - 1), side="right")
    return np.where(size >= 4, size - 4, np.where(bits >= form.sign, 5 - size, 6 + size))


def _passing_signals(function: Function, width: int) -> Function:
    def guarded(a: Lanes, b: Lanes) -> Lanes:
        signalling = (_class_number(a, width) == 0) | (_class_number(b, width) == 0)
        return np.where(signalling, np.uint64(FORMATS[width].nan), function(a, b))

    return guarded


def _from_integer(source: int, is_signed: bool, width: int, flush: bool) -> Function:
    def wide(value: int) -> int:
        value = signed(value, source) if is_signed else value
        dropped = max(abs(value).bit_length() - 63, 0)
        kept = abs(value) >> dropped | (abs(value) % (1 << dropped) != 0)
        doubles = arithmetic.ldexp(magnitude(np.array([kept], U64)), np.array(dropped))
        return int(from_doubles(-doubles if value < 0 else doubles, width)[0])

    def magnitude(a: Lanes) -> Lanes:
        if width < 64 and source > 53:
            # Round to odd, or the second rounding could see a tie that is none.
            a = np.where(a >> 53, (a | (a & 0x7FF) + 0x7FF) >> 11 << 11, a)
        return a.astype(np.float64)

    def narrow(a: Lanes) -> Lanes:
        if not is_signed:
            return from_doubles(magnitude(a), width, flush)
        value = as_signed(a, source)
        return from_doubles(np.copysign(magnitude(np.abs(value).view(U64)), value), width, flush)

    return narrow if source <= 64 else lane_by_lane(wide, 1, width)


def _to_integer(source: int, is_signed: bool, width: int) -> Function:
    lowest, highest = (-(1 << (width - 1)), ones(width - 1)) if is_signed else (0, ones(width))

    def wide(bits: int) -> int:
        value = float(to_doubles(np.array([bits], U64), source)[0])
        return 0 if math.isnan(value) else int(max(lowest, min(highest, value)))

    def narrow(bits: Lanes) -> Lanes:
        value = to_doubles(bits, source)
        value = np.maximum(np.where(np.isnan(value), 0.0, np.trunc(value)), float(lowest))
        exact = value.astype(np.int64).view(U64) if is_signed else value.astype(U64)
        return np.where(value >= float(highest + 1), np.uint64(highest), exact & ones(width))

    return narrow if width <= 64 else lane_by_lane(wide, 1, width)


def _on_bits(op: str, function: Function, source: int, width: int, mode: int) -> Function:
    """Wrap a function of doubles so that it takes and gives bit patterns."""
    flush = bool(mode & FLUSH) or (source == 32 and op in _ALWAYS_FLUSHED)
    flush_result = bool(mode & FLUSH_RESULT) if op == "fconvert" else flush
    # The residual of a division may be subnormal, and `div_fmas` keeps it in every mode.
    read_float = partial(to_doubles, width=source, flush=flush and op != "div_fmas")
    reader: dict[str, Function] = {"i": partial(as_signed, width=32), "b": lambda a: a}
    operands, _, result = OPERATIONS[op].signature.partition(":")
    readers = [reader.get(letter, read_float) for letter in operands]
    write: Callable[[Lanes], Lanes] = partial(from_doubles, width=width, flush=flush_result)
    if result in "ib":
        write = lambda a: a.astype(U64) & ones(width)  # noqa: E731
    return lambda *args: write(function(*[read(a) for read, a in zip(readers, args, strict=True)]))


def float_function(op: str, width: int, mode: int, widths: tuple[int, ...]) -> Function:
    source, flush = widths[0], bool(mode & FLUSH)
    if op in ("sitofp", "uitofp"):
        return _from_integer(source, op == "sitofp", width, flush)
    if op in ("fptosi", "fptoui"):
        return _to_integer(source, op == "fptosi", width)
    if op == "fclass":
        return lambda a, mask: (
            mask >> _class_number(_flushed(a, source) if flush else a, source).astype(U64) & 1
        )
    function: Function
    if op == "fcmp":
        function = partial(_compare, mode)
    else:
        function = partial(_BY_FORMAT[op], source) if op in _BY_FORMAT else _IN_ANY_FORMAT[op]
    function = _on_bits(op, function, source, width, mode)
    return _passing_signals(function, width) if op.endswith("_ieee") else function
