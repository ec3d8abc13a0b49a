"""The operations of CDNA 4 across lanes, which move several words at once."""

from collections.abc import Callable, Sequence

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.program import Collective, Transposition
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.lower.lanes.words import scalars_of, words_of
from waveproof.specs.llvm.syntax import Instruction
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def _exchange(
    frame: Frame,
    call: Instruction,
    statement: Callable[[tuple[Term, ...], tuple[Term, ...]], Collective],
    words: Sequence[Term],
    marks: Sequence[Term],
) -> None:
    """`marks` have the bits set that are poison in `words`, and move as those do."""
    builder = frame.builder
    results = tuple(builder.root(32) for _ in words)
    builder.emit(statement(tuple(words), results))
    like = tuple(T.const(0, width) for _, width in call.type.scalars)
    frame.values[call.result] = scalars_of(results, like)
    if any(mark is not T.const(0, 32) for mark in marks):
        moved = tuple(builder.poison_root(32) for _ in words)
        builder.emit(statement(tuple(marks), moved))
        frame.poisons[call.result] = tuple(T.ne(each, 0) for each in scalars_of(moved, like))


def swap(name: str, frame: Frame, call: Instruction) -> None:
    """The operands are two words, and then `fi` and `bound_ctrl`."""
    first, second, *flags = (T.zext(frame.value(operand)[0], 32) for operand in call.operands)
    tracked = call.operands[:2] if frame.builder.suspects_poison else ()
    marks = [T.sext(frame.poison(operand)[0], 32) for operand in tracked]

    def statement(words: tuple[Term, ...], results: tuple[Term, ...]) -> Collective:
        return Collective(number=0, name=name, args=(*words, *flags), results=results)

    _exchange(frame, call, statement, (first, second), marks)


def read_transposed(element_bits: int, name: str, frame: Frame, call: Instruction) -> None:
    """Each lane loads at its own address, and the wave then exchanges the elements."""
    size = call.type.store_size
    if size != (12 if element_bits == 6 else 8):
        raise Unsupported(f"llvm.{name} does not read {size} bytes")
    place = frame.place(call.operands[0], size & -size, False, is_certain=False)
    bits, poisoned = frame.memory.load(place, size)
    marks = [T.sext(T.extract(poisoned, n, 1), 8) for n in range(size)] if poisoned else []

    def statement(words: tuple[Term, ...], results: tuple[Term, ...]) -> Collective:
        args = (*words, T.const(element_bits, 32))
        return Transposition(number=0, name=name, args=args, results=results)

    _exchange(frame, call, statement, words_of([bits]), words_of(marks) if marks else ())
