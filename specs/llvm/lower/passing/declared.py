"""What only a plain function may call: declared functions, and constrained float intrinsics."""

import re
from dataclasses import replace

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.cfg import reverse_postorder
from waveproof.specs.ir.program import CALL, Atomic, Call, Kernel, Require, Statement
from waveproof.specs.llvm.datatypes import Type
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.lower.passing import words
from waveproof.specs.llvm.lower.passing.callee import (
    ORDINARY,
    VGPRS,
    convention_of,
    exchange,
    note_passed,
    sent,
)
from waveproof.specs.llvm.lower.variables import symbol_of
from waveproof.specs.llvm.outline import Outline
from waveproof.specs.llvm.syntax import BINARY, CASTS, Attributes, Instruction
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_ELSEWHERE = ("inreg", "byval", "nest", "swiftself", "swiftasync", "swifterror", "alignstack")
_CONSTRAINED = re.compile(r"@llvm\.experimental\.constrained\.(\w+)")
_OTHER_ROUNDING = re.compile(r'!"round\.(?!tonearest")')


def unconstrained(frame: Frame, instruction: Instruction) -> Instruction:
    """A constrained intrinsic that rounds as usual differs only in its status flags."""
    found = _CONSTRAINED.match(instruction.word)
    if not found or _OTHER_ROUNDING.search(instruction.source) or found[1].startswith("fcmp"):
        return instruction
    assert frame.kernel.callee is not None
    frame.kernel.callee.is_constrained = True
    if found[1] in BINARY | CASTS:
        return replace(instruction, opcode=found[1], word="")
    return replace(instruction, word=f"@llvm.{found[1]}")


def _attributes(outline: Outline, call: Instruction) -> list[Attributes]:
    """Of each argument: those of the declaration count as well as those of the call."""
    parser, found = outline.parser, []
    if "..." in (signature := outline.declarations[call.word]):
        raise Unsupported("a variable number of arguments is not supported")
    parser.start(signature[1:])
    for own in call.attributes[1:]:
        if parser.peek() == ")":
            raise Unsupported("the call has more arguments than the function")
        parser.type()
        found.append(parser.attributes() | own)
        parser.accept(",")
    return found


def call(frame: Frame, instruction: Instruction) -> None:
    """It is an exchange of the arguments' words for the result's."""
    callee, type = frame.kernel.callee, instruction.type
    assert callee is not None
    given, arbitrary = list[Term](), list[Term]()
    pairs = zip(instruction.operands, _attributes(frame.outline, instruction), strict=True)
    for operand, attributes in pairs:
        for word in attributes.keys() & _ELSEWHERE:
            callee.obstacle = f"a call with an argument that is {word}"
        own, lost = sent(frame, operand, attributes)
        given, arbitrary = given + own, arbitrary + lost
    note_passed(frame, type)
    returned, leaves = instruction.attributes[0], words.leaves(type)
    results = tuple(each for leaf in leaves for each in _extensions(leaf, returned))
    described = Call(tuple(word.width for word in given), results)
    name = symbol_of(instruction.word)
    is_ordinary = convention_of(" ".join(returned)) in ORDINARY and not callee.is_graphics
    if not is_ordinary or len(results) > VGPRS[False][1]:
        callee.obstacle = "a call of another convention, or with a result in memory"
    if callee.calls.setdefault(name, described) != described:
        callee.obstacle = f"calls of @{name} that have different types"
    answer = exchange(frame.builder, CALL + name, given, arbitrary, len(results))
    received = iter(
        words.extended(T.extract(answer, 32 * n, 32), *e) for n, e in enumerate(results)
    )
    frame.values[instruction.result] = tuple(
        scalar
        for leaf in leaves
        for scalar in words.from_words(
            leaf, tuple(next(received) for _ in range(words.word_count(leaf)))
        )
    )


def is_call(statement: Statement) -> bool:
    return isinstance(statement, Atomic) and statement.operation.startswith(CALL)


def allow_for_no_return(kernel: Kernel) -> None:
    """A callee need not return, so what would be undefined after it promises nothing."""
    assert kernel.callee is not None
    blocks, later = kernel.blocks, set[int]()
    for block in (each for each in blocks if any(map(is_call, each.statements))):
        for start in set(block.successors) - later:
            later.update(reverse_postorder(start, lambda number: blocks[number].successors))
    for number, block in enumerate(blocks):
        has_called, kept = number in later, []
        for statement in block.statements:
            has_called |= is_call(statement)
            if not (has_called and isinstance(statement, Require)):
                kept.append(statement)
        block.statements = kept
        if has_called and block.unreachable:
            kernel.callee.obstacle = "`unreachable` after a call, which need not return"


def _extensions(leaf: Type, attributes: Attributes) -> list[tuple[int, bool]]:
    return [(width, "signext" in attributes) for width in words.own_bits(leaf, attributes)]
