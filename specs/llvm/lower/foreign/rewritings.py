"""Second forms that the IR allows an instruction, and which LLVM gives it.

The instruction's value is either form. A step of the rewriting settles which, so it has one
result, and that is exact: nothing here is compared as real arithmetic.
"""

from collections.abc import Callable, Sequence
from functools import partial

from waveproof.specs.ir.arithmetic import FCMP, Value, float_constant
from waveproof.specs.lemmas.floats import Floats
from waveproof.specs.llvm.lower.foreign.approximations import exponential, logarithm
from waveproof.specs.llvm.lower.frame import Frame, is_fast, marked
from waveproof.specs.llvm.lower.values import MOVES
from waveproof.specs.llvm.syntax import Instruction, Operand
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.operations import FAST, FLUSH, GREATER, LESS, UNORDERED

_Forms = Sequence[Term | None]  # for each element, if it has one


def either(rewritten: Term, literal: Term) -> Term:
    """The test may be any truth value. It names the form that it stands for, for the search."""
    return T.ite(T.unless_poison(T.FALSE, T.extract(rewritten, 0, 1)), rewritten, literal)


def offered(test: Term) -> Term | None:
    """The form that a test of `either` stands for."""
    if (test.op, test.width) != ("unless_poison", 1) or test.args[0] is not T.FALSE:
        return None
    return test.args[1].args[0] if test.args[1].op == "extract" else test.args[1]


def _has(instruction: Instruction, flag: str) -> bool:
    return not instruction.flags.isdisjoint((flag, "fast"))


def _made_by(frame: Frame, operand: Operand, opcode: str, flag: str) -> Instruction | None:
    maker = frame.definitions.get(operand.text)
    return maker if maker and maker.opcode == opcode and _has(maker, flag) else None


def _by_halves(op: str, frame: Frame, instruction: Instruction, args: Sequence[Value]) -> _Forms:
    """A reduction folds the upper half of its vector onto the lower.

    A start that changes nothing is dropped, since the rest is quieted and flushed already.
    """
    ((start,), elements), floats = args, frame.floats(instruction)
    if not _has(instruction, "reassoc") or len(elements) < 2:
        return [None]

    def combine(a: Term, b: Term) -> Term:
        return marked(floats.apply(op, a, b), FAST * is_fast(instruction))

    while len(elements) > 1:
        half = 1 << (len(elements) - 1).bit_length() - 1
        folded = tuple(map(combine, elements, elements[half:]))
        elements = folded + elements[len(folded) : half]
    neutral = [1.0] if op == "fmul" else [-0.0, *[0.0] * _has(instruction, "nsz")]
    is_neutral = any(start is float_constant(each, start.width) for each in neutral)
    return elements if is_neutral else [combine(start, elements[0])]


def _one_factor(op: str, frame: Frame, instruction: Instruction, args: Sequence[Value]) -> _Forms:
    """(x * c) * d is x * (c * d), also as the product of a multiply-add."""
    operand = instruction.operands[0]
    if (move := frame.definitions.get(operand.text)) and move.opcode == "extractelement":
        operand = move.operands[0]
    inner = _made_by(frame, operand, "fmul", "reassoc")
    if not inner or not _has(instruction, "reassoc") or _has(instruction, "contract"):
        return [None] * len(args[0])
    floats = frame.floats(instruction)
    pairs = zip(*map(frame.value, inner.operands), strict=True)
    factors = dict(zip(frame.value(operand), pairs, strict=True))

    def form(product: Term, d: Term, *rest: Term) -> Term | None:
        x, c = factors.get(product, (product, product))
        is_constant = product in factors and c.op == d.op == "const"
        return floats.apply(op, x, floats.apply("fmul", c, d), *rest) if is_constant else None

    return list(map(form, *args))


def _extreme(frame: Frame, instruction: Instruction, args: Sequence[Value]) -> _Forms:
    """A choice of the lesser or greater, where a NaN gives poison and either zero will do."""

    def form(test: Term, then: Term, otherwise: Term) -> Term | None:
        order = test.value & (LESS | GREATER | FLUSH | FAST)
        if test.op != "fcmp" or order not in (LESS, GREATER) or {*test.args} != {then, otherwise}:
            return None
        is_minimum = (order == LESS) == (test.args[0] is then)
        return T.floating("fmin_ieee" if is_minimum else "fmax_ieee", then, otherwise)

    compared = _made_by(frame, instruction.operands[0], "fcmp", "nnan")
    if not compared or not _has(instruction, "nsz") or len(args[0]) != len(args[1]):
        return [None] * len(args[1])
    return list(map(form, *args))


def _other_for_nans(frame: Frame, instruction: Instruction, args: Sequence[Value]) -> _Forms:
    """R600 has only some comparisons, and a NaN gives poison."""
    if not frame.outline.is_r600 or not _has(instruction, "nnan") or is_fast(instruction):
        return [None] * len(args[0])
    outcomes = FCMP[instruction.word] ^ UNORDERED
    return list(map(partial(frame.floats(instruction).compare, outcomes), *args))


def _negated_addends(frame: Frame, instruction: Instruction, args: Sequence[Value]) -> _Forms:
    """On R600, x - (a + b) is x + (-a + -b). The two sums differ only in the sign of a zero."""
    inner = _made_by(frame, instruction.operands[1], "fadd", "nsz")
    if not (inner and frame.outline.is_r600 and _has(instruction, "nsz")) or _has(
        inner, "contract"
    ):
        return [None] * len(args[0])
    add = partial(frame.floats(instruction).apply, "fadd")
    rows = zip(args[0], *map(frame.value, inner.operands), strict=True)
    return [add(x, add(T.fneg(a), T.fneg(b))) for x, a, b in rows]


def _other_zero(op: str, frame: Frame, instruction: Instruction, args: Sequence[Value]) -> _Forms:
    """With `nsz`, a sum with 0 may be one with -0, which changes nothing."""
    if not _has(instruction, "nsz") or is_fast(instruction):
        return [None] * len(args[0])
    add = partial(frame.floats(instruction).apply, "fadd")
    addends = ((a, T.fneg(b) if op == "fsub" else b) for a, b in zip(*args, strict=True))
    return [
        add(*(T.fneg(each) if each is zero else each for each in pair)) if zero in pair else None
        for pair in addends
        for zero in [T.const(0, pair[0].width)]
    ]


def _approximated(op: str, frame: Frame, instruction: Instruction, args: Sequence[Value]) -> _Forms:
    function = exponential if op.startswith("exp") else logarithm
    fp, is_open = Floats(*frame.floats(instruction)[:2]), _has(instruction, "afn")
    return [function(op, fp, x) if is_open and x.width < 64 else None for x in args[0]]


def _other_range(op: str, frame: Frame, instruction: Instruction, args: Sequence[Value]) -> _Forms:
    """A number that does not fit gives poison, so any conversion serves that holds the others."""
    floats, width = frame.floats(instruction), instruction.type.scalar.width
    op = "fptosi" if width < 16 else op

    def form(x: Term) -> Term | None:
        if x.width == 16 and width > 32:
            return T.resize(T.floating(op, floats.convert(x, 32), width=32), width, op == "fptosi")
        held = 16 if x.width == 16 else 32
        return T.extract(T.floating(op, x, width=held), 0, width) if width <= 16 else None

    return list(map(form, args[0]))


def _clamped(op: str, frame: Frame, instruction: Instruction, args: Sequence[Value]) -> _Forms:
    """A vector that fits no class of registers goes to the stack, so its index is kept in range."""
    count, (index,) = len(args[0]), args[-1]
    if count <= 16 or count == 32 or index.op == "const" or index.width < 32:
        return [None] * instruction.type.count
    within = T.binary(
        "and" if count.bit_count() == 1 else "umin", T.extract(index, 0, 32), count - 1
    )
    return MOVES[op](instruction, [*args[:-1], (within,)])


_Rewriting = Callable[[Frame, Instruction, Sequence[Value]], _Forms]
_REWRITINGS: dict[str, Sequence[_Rewriting]] = {
    "vector.reduce.fadd": [partial(_by_halves, "fadd")],
    "vector.reduce.fmul": [partial(_by_halves, "fmul")],
    "fadd": [partial(_other_zero, "fadd")],
    "fsub": [partial(_other_zero, "fsub"), _negated_addends],
    "fmul": [partial(_one_factor, "fmul")],
    "fmuladd": [partial(_one_factor, "fmuladd")],
    "fcmp": [_other_for_nans],
    "select": [_extreme],
    **{op: [partial(_approximated, op)] for op in ("exp", "exp10", "log", "log10")},
    **{op: [partial(_other_range, op)] for op in ("fptosi", "fptoui")},
    **{op: [partial(_clamped, op)] for op in ("extractelement", "insertelement")},
}


def with_second_forms(
    frame: Frame, instruction: Instruction, op: str, args: Sequence[Value], value: Value
) -> Value:
    """`op` is the instruction's opcode or its intrinsic."""
    if op not in _REWRITINGS or instruction.has_bfloat:
        return value
    for rewriting in _REWRITINGS[op]:
        forms = zip(rewriting(frame, instruction, args), value, strict=True)
        value = tuple(either(new, old) if new and new is not old else old for new, old in forms)
    return value
