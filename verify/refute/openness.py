"""Which bits of a value the IR leaves open, in each lane of one run.

A mask has the shape of a value, and None stands for one with no bit set. A NaN that an operation
makes has an open sign and payload, and is still known to be a NaN.
"""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes, function_of, lanes_of
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import FLUSH, FLUSH_RESULT, OPERATIONS, UNORDERED

Mask = Lanes | None

_ESTIMATES = frozenset({"rcp", "rsq", "sqrt", "exp2", "log2", "sin", "cos"})
_APPROXIMATE_ON_R600 = _ESTIMATES | {"fdiv", "frem", "fsqrt"}
_UNDOCUMENTED = ("dot2_", "stochastic_")
_MOVING = frozenset({"extract", "concat", "zext", "sext"})
_SHIFTS = frozenset({"shl", "lshr", "ashr"})
_NOWHERE, _EVERYWHERE = np.array([False]), np.array([True])


def all_bits(width: int, where: Lanes) -> Lanes:
    return np.where(where, lanes_of(ones(width), width), lanes_of(0, width))


def open_bits(
    term: Term, value: Lanes, args: Sequence[Lanes], masks: Sequence[Mask], is_r600: bool
) -> Mask:
    """The mask of `term`, given the values and the masks of its operands."""
    row = OPERATIONS[term.op]
    if row.is_float:
        mask = _of_float(term, value, args, masks, is_r600)
    elif term.op.startswith(_UNDOCUMENTED):
        mask = all_bits(term.width, _EVERYWHERE)
    elif any(each is not None for each in masks):
        mask = _of_bits(term, args, masks)
    else:
        mask = None
    if _is_nan_of_extreme(term):
        made = _payload(term.width, args[0] != 0, _EVERYWHERE)
        mask = made if mask is None else mask | made
    return mask if mask is not None and mask.any() else None


def _is_nan_of_extreme(term: Term) -> bool:
    """`llvm.minimum` is read as a choice of one NaN, which stands for any."""
    if term.op != "ite" or term.args[0].op != "fcmp" or not term.args[0].value & UNORDERED:
        return False
    return term.args[1].op == "const" and term.args[2].op.startswith(("fmin", "fmax"))


def _apply(term: Term, args: Sequence[Lanes], op: str = "", without: int = 0) -> Lanes:
    widths = tuple(arg.width for arg in term.args[: len(args)])
    return function_of(op or term.op, term.width, term.value & ~without, widths)(*args)


def _of_bits(term: Term, args: Sequence[Lanes], given: Sequence[Mask]) -> Lanes:
    masks = [
        lanes_of(0, arg.width) if mask is None else mask
        for arg, mask in zip(term.args, given, strict=True)
    ]
    if term.op in _MOVING:
        return _apply(term, masks)
    if term.op in _SHIFTS and given[1] is None:
        return _apply(term, [masks[0], args[1]])
    if term.op == "ite":
        return _apply(term, [args[0], *masks[1:]]) | all_bits(term.width, masks[0] != 0)
    if term.op == "xor":
        return masks[0] | masks[1]
    if term.op in ("and", "or"):  # a known 0 settles the one, and a known 1 the other
        flip = lanes_of(ones(term.width) * (term.op == "or"), term.width)
        a, b = ((arg ^ flip) | mask for arg, mask in zip(args, masks, strict=True))
        return (masks[0] | masks[1]) & a & b
    return all_bits(term.width, reduce(np.logical_or, (mask != 0 for mask in masks)))


def _payload(width: int, is_nan: Lanes, may_signal: Lanes) -> Lanes:
    """A signalling NaN may pass through an operation unchanged."""
    form = FORMATS[width]
    bits = np.where(may_signal, np.uint64(form.infinity), np.uint64(form.nan))
    return np.where(is_nan, bits ^ np.uint64(ones(width)), np.uint64(0))


def _size(value: Lanes, width: int) -> Lanes:
    return value & np.uint64(FORMATS[width].sign - 1)


def _is_approximate(term: Term, is_r600: bool) -> bool:
    """An estimate is whatever its instruction gives, so the code must get the same of it.

    But a compiler may fold one, or join it with a root.
    """
    if is_r600 and term.op in _APPROXIMATE_ON_R600:
        return True
    if term.op in _ESTIMATES:
        return term.args[0].op in ("const", "ite", "sqrt", "fsqrt")
    return OPERATIONS[term.op].loose and term.op != "fmuladd"


def _of_float(
    term: Term, value: Lanes, args: Sequence[Lanes], masks: Sequence[Mask], is_r600: bool
) -> Lanes:
    row = OPERATIONS[term.op]
    if _is_approximate(term, is_r600):
        return all_bits(term.width, _EVERYWHERE)
    is_open = signals = _NOWHERE
    flushes = is_r600 or term.value & (FLUSH | FLUSH_RESULT) or term.op in _ESTIMATES
    for operand, letter, arg, mask in zip(term.args, row.signature, args, masks, strict=False):
        if letter not in "wx" or term.op.endswith("itofp"):
            is_open = is_open if mask is None else is_open | (mask != 0)
            continue
        form, size = FORMATS[operand.width], _size(arg, operand.width)
        signals = signals | ((size > form.infinity) & (size < form.nan))
        if mask is not None:  # of a quiet NaN, no operation asks for more than that it is one
            is_open = is_open | ((mask != 0) & ((size & ~mask) < form.nan))
        if flushes:
            is_open = is_open | ((size != 0) & (size < 1 << form.fraction_bits))
    is_open = reduce(np.logical_or, _choices(term, value, args, signals, is_r600), is_open)
    mask = all_bits(term.width, is_open)
    if row.signature[-1] not in "wx" or term.op.startswith("fpto"):
        return mask
    return mask | _payload(
        term.width, _size(value, term.width) > FORMATS[term.width].infinity, signals
    )


def _choices(
    term: Term, value: Lanes, args: Sequence[Lanes], signals: Lanes, is_r600: bool
) -> Iterator[Lanes]:
    """For each choice that an operation leaves to the compiler, the lanes in which it matters."""
    if term.op == "frexp_exp":
        yield _size(args[0], term.args[0].width) >= FORMATS[term.args[0].width].infinity
    elif term.op == "fmuladd":
        product = _apply(term, args[:2], "fmul")
        yield product != _apply(term, args[:2], "fmul", without=FLUSH)
        split = _apply(term, [product, args[2]], "fadd")
        yield (split != value) & ~_are_nans(split, value, term.width)
    elif term.op.startswith(("fmin", "fmax")) and (is_r600 or term.op.endswith("_ieee")):
        yield signals
        yield (args[0] != args[1]) & ((args[0] | args[1]) == FORMATS[term.width].sign)
    if term.value & (FLUSH | FLUSH_RESULT) and term.op != "fcmp":  # a flush is never demanded
        yield _apply(term, args, without=FLUSH | FLUSH_RESULT) != value
    if is_r600 and term.op == "fconvert":
        yield _size(value, term.width) <= 1 << FORMATS[term.width].fraction_bits


def _are_nans(a: Lanes, b: Lanes, width: int) -> Lanes:
    return np.minimum(_size(a, width), _size(b, width)) > FORMATS[width].infinity
