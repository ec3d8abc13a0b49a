"""`wave.reduce`, as a loop that reads the lanes of the group one by one, lowest first."""

from collections.abc import Callable
from functools import partial

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import generic
from waveproof.specs.ir.arithmetic import Floats
from waveproof.specs.ir.builder import Reading
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.lower.lanes.words import ballot, first, read_lane
from waveproof.specs.llvm.syntax import Instruction
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_ON_INTEGERS = {"sub": "add", "min": "smin", "max": "smax"}


def _step(operation: str, floats: Floats) -> Callable[[Term, Term], Term]:
    if operation in ("fmin", "fmax"):
        return partial(generic.ignoring_nan, operation, floats)
    if operation in ("fadd", "fsub"):
        return partial(floats.apply, "fadd")
    return partial(T.binary, _ON_INTEGERS.get(operation, operation))


def _without_lowest(lanes: Term) -> Term:
    return T.and_(lanes, T.add(lanes, -1))


def reduce(operation: str, frame: Frame, instruction: Instruction) -> None:
    """A difference is what is left of zero. The order is open, which matters to floats."""
    builder, type = frame.builder, instruction.type
    is_float = operation.startswith("f")
    if type.kind != ("float" if is_float else "int") or type.width not in (32, 64):
        raise Unsupported("a reduction over a wave needs an operand of 32 or 64 bits")
    (value,) = frame.defined(instruction.operands[0], "an operand")
    floats = frame.floats(instruction)
    start, others = first(builder, value), _without_lowest(ballot(builder, T.TRUE))
    before, body, after = builder.current, builder.new_block(), builder.new_block()
    builder.branch(T.eq(others, 0), after, body)

    builder.current = body
    total, left = builder.phi(value.width), builder.phi(64)
    number = T.extract(T.unary("ctz", left.result), 0, 32)
    following = _step(operation, floats)(total.result, read_lane(builder, value, number))
    rest = _without_lowest(left.result)
    total.incoming, left.incoming = {before: start, body: following}, {before: others, body: rest}
    builder.branch(T.eq(rest, 0), after, body)

    builder.current = after
    joined = builder.phi(value.width)
    joined.incoming = {before: start, body: following}
    result = joined.result
    if operation == "sub":
        result = T.neg(result)
    elif operation == "fsub":
        result = floats.apply("fadd", T.const(0, value.width), T.fneg(result))
    frame.values[instruction.result] = (result,)
    if is_float and builder.reading is Reading.STRICT:
        frame.poisons[instruction.result] = (T.TRUE,)
