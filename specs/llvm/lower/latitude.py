"""Where an instruction allows several results, though its term has one.

Only the reading for a counterexample asks, and it takes such a result for poison. No proof rests
on this.
"""

from collections.abc import Iterator, Mapping, Sequence

from waveproof.specs.ir.arithmetic import Value
from waveproof.specs.llvm.datatypes import Type
from waveproof.specs.llvm.lower.poison import any_of
from waveproof.specs.llvm.lower.promises import FLOAT_CLASSES
from waveproof.specs.llvm.lower.values import MOVES, as_float
from waveproof.specs.llvm.syntax import Instruction, words
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS

_REGROUPING, _APPROXIMATING = words("reassoc fast"), words("arcp afn")
_ASK_THE_COMPILER = words("is.constant objectsize")
_PRODUCTS = words("fmul fma fmuladd")
_NEVER_ROUNDED = words(
    "select fneg fabs copysign fpext floor ceil trunc rint nearbyint roundeven canonicalize"
    " minnum maxnum minimum maximum minimumnum maximumnum"
)
# Releases of LLVM differ on what these make of a signalling NaN, and of two zeros.
_UNSETTLED = words("minnum maxnum vector.reduce.fmin vector.reduce.fmax amdgcn.fmed3")
_EXACT_ON_NANS = words("select fneg fabs copysign is.fpclass amdgcn.class amdgcn.fmed3")


def _is_float(type: Type) -> bool:
    return type.scalar.kind in ("float", "bfloat")


def _is(value: Term, *classes: str) -> Term:
    return T.floating("fclass", value, T.const(sum(FLOAT_CLASSES[c] for c in classes), 32))


def of_result(
    instruction: Instruction,
    op: str,
    args: Sequence[Value],
    result: Value,
    definitions: Mapping[str, Instruction],
    all_are_loose: bool,
) -> Value:
    """For each scalar of `result`, whether it is open."""
    if op in _ASK_THE_COMPILER:
        return (T.TRUE,) * len(result)
    typed = zip(args, (operand.type for operand in instruction.operands), strict=False)
    floats = [[as_float(each, type) for each in arg] for arg, type in typed if _is_float(type)]
    only_moves = op in MOVES and op != "select" and (op != "bitcast" or not floats)
    if only_moves or not (floats or _is_float(instruction.type)):
        return (T.FALSE,) * len(result)
    if all_are_loose or _is_always_open(instruction, op, definitions):
        return (T.TRUE,) * len(result)
    if op in ("fcmp", "bitcast"):
        return (T.FALSE,) * len(result)

    def operands(at: int) -> list[Term]:
        if op.startswith("vector.reduce") or any(len(arg) > len(result) for arg in floats):
            return [each for arg in floats for each in arg]
        return [arg[at % len(arg)] for arg in floats]

    return tuple(
        any_of(_causes(instruction, op, operands(at), scalar)) for at, scalar in enumerate(result)
    )


def _is_always_open(
    instruction: Instruction, op: str, definitions: Mapping[str, Instruction]
) -> bool:
    flags = instruction.flags
    if op == "fcmp":
        return False
    if flags & _REGROUPING or "!fpmath" in instruction.metadata or op == "powi":
        return True
    if op == "fmuladd" and instruction.has_bfloat:
        return True
    if op in _NEVER_ROUNDED or op in ("fadd", "fsub"):
        return False
    if flags & _APPROXIMATING and op not in _PRODUCTS:
        return True
    if "contract" not in flags:
        return False
    # A product may be multiplied into a sum that is known to be finite.
    makers = (definitions.get(operand.text) for operand in instruction.operands)
    distributes = any(maker and "ninf" in maker.flags for maker in makers)
    return distributes or instruction.has_bfloat or op not in (*_PRODUCTS, "fdiv", "fptrunc")


def _causes(
    instruction: Instruction, op: str, floats: Sequence[Term], scalar: Term
) -> Iterator[Term]:
    flags, type = instruction.flags, instruction.type
    results = [as_float(scalar, type)] if _is_float(type) else []
    if "nsz" in flags:
        yield from (_is(each, "zero") for each in (*floats, *results))
    if op in _UNSETTLED:
        yield from (_is(each, "snan") for each in floats)
        yield T.and_(*(any_of(_is(each, zero) for each in floats) for zero in ("pzero", "nzero")))
    # These are stated on bits, which picks a payload.
    if (instruction.has_bfloat or op.startswith("amdgcn.")) and op not in _EXACT_ON_NANS:
        yield from (_is(each, "nan") for each in floats)
    if "contract" in flags and op not in _NEVER_ROUNDED:
        yield from _fusing(op, floats, results[0])


def _fusing(op: str, floats: Sequence[Term], result: Term) -> Iterator[Term]:
    """To fuse is to leave a rounding out, which changes nothing if it was exact."""
    yield _is(result, "inf")  # even `a + a` may fuse into the next sum, as `2 * a`
    if op in _PRODUCTS:
        a, b = floats[:2]
        bits = FORMATS[a.width].fraction_bits
        spare = T.add(*(T.unary("ctz", T.or_(each, 1 << bits)) for each in (a, b)))
        is_short = T.and_(
            T.ult(T.const(bits, a.width), spare), _is(T.floating("fmul", a, b), "norm")
        )
        yield T.not_(any_of((is_short, _is(a, "zero"), _is(b, "zero"))))
    elif op == "fptrunc":
        yield T.ne(T.floating("fconvert", result, width=floats[0].width), floats[0])
    elif op == "fdiv":  # by a power of two it is a product, and exact unless it underflows
        yield T.not_(T.or_(_is(result, "norm"), _is(floats[0], "zero")))
