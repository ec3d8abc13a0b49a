"""The terms that rewriting leaves for instruction selection.

A value of 2 to 31 bits lives in the low bits of a register, with anything above it.
"""

from waveproof.backend.passes.rewrite.rule import GCN_FEATURES
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.operations import OPERATIONS

_BITWISE = frozenset({"and", "or", "xor"})
_NARROW = _BITWISE | {"add", "sub", "mul", "ite"}
_LONG = frozenset({"add", "sub", "shl", "lshr", "ashr"})
_DIVISIONS = frozenset({"udiv", "urem", "sdiv", "srem", "fdiv", "frem", "fsqrt"})


def is_full_product(term: Term) -> bool:
    """Whether a 64-bit `mul` is plainly one of two words."""
    return all(
        (arg.op == "zext" and arg.args[0].width <= 32) or (arg.op == "const" and arg.value < 2**32)
        for arg in term.args
    )


def is_legal(term: Term, features: frozenset[str] = GCN_FEATURES) -> bool:
    return all(_is_legal_node(node, features) for node in postorder((term,)))


def _is_legal_node(term: Term, features: frozenset[str]) -> bool:
    op, width = term.op, term.width
    if not term.args or OPERATIONS[op].opaque:
        return True
    source = term.args[0].width
    if op in _DIVISIONS or OPERATIONS[op].loose:
        return False
    if OPERATIONS[op].is_float:
        return _is_legal_float(term, features)
    match op:
        case "extract" if width == 64:
            return term.args[0].op == "var" and term.value % 32 == 0
        case "extract":
            return term.value % 32 + width <= 32
        case "zext":
            return width <= 32 or (width == 64 and source <= 32)
        case "sext":
            return width <= 32
        case "concat":
            return [part.width for part in term.args] == [32, 32]
        case "eq" | "ult" | "slt":
            return source == 32 or (source == 64 and "int64" in features)
    if width == 64 and "int64" in features:
        return op in _LONG or (op == "mul" and is_full_product(term))
    if 1 < width < 32:
        return op in _NARROW or (op == "shl" and term.args[1].op == "const")
    return width == 32 or (width == 1 and op in _BITWISE)


def _is_legal_float(term: Term, features: frozenset[str]) -> bool:
    source = term.args[0].width
    match term.op:
        case "fmin" | "fmax":
            return "minmax" in features
        case "exp2" | "log2" | "sin" | "cos":
            return source != 64
        case "div_scale" | "div_scale_flag" | "div_fmas":
            return source != 16
        case "trig_preop":
            return source == 64
        case "fconvert":
            return 32 in (source, term.width)
        case "sitofp" | "uitofp":
            return source == 32 and term.width != 16
        case "fptosi" | "fptoui":
            return term.width == 32 and source != 16
    return True
