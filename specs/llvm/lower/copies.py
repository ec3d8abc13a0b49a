"""`memcpy`, `memmove` and `memset`, as loads and stores: in a row when small, else in a loop."""

import math
from collections.abc import Callable, Iterator

from waveproof.specs.ir.builder import Builder
from waveproof.specs.ir.program import Space
from waveproof.specs.llvm.lower.memory import Memory, Place
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_WIDEST = 16
_LONGEST_ROW = 256
_LONGEST_WIDE_ROW, _WIDE_STEP = 1024, 256

# Moves this many bytes at an offset, which is a multiple of that size if it is a term. The last
# argument is the row of the accesses.
Step = Callable[[int, Term | int, int], None]


def _pieces(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Sizes and offsets that cover a range."""
    while start < stop:
        size = min(_WIDEST, 1 << (stop - start).bit_length() - 1)
        yield size, start
        start += size


def _loop(builder: Builder, start: Term, stop: Term, size: int, step: Step) -> None:
    """Step from `start` up to `stop`, which is a whole number of steps further."""
    before, body, after = builder.current, builder.new_block(), builder.new_block()
    builder.branch(T.eq(start, stop), after, body)
    builder.current = body
    offset = builder.phi(stop.width)
    row = builder.new_row()
    for part, at in _pieces(0, size):
        step(part, T.add(offset.result, at), row)
    following = T.add(offset.result, size)
    offset.incoming = {before: start, body: following}
    is_done = (
        T.not_(T.ult(following, stop)) if builder.habits.wide_copies else T.eq(following, stop)
    )
    builder.branch(is_done, after, body)
    builder.current = after


def _narrowed(length: Term, *places: Place) -> Term:
    """A length in no more bits than it takes to span the smallest of the address spaces."""
    if length.op == "const" and length.value < 1 << 32:
        return T.const(length.value, 32)
    return T.resize(length, min(place.address.width for place in places))


def _cover(builder: Builder, length: Term, align: int, step: Step) -> None:
    zero, is_wide = T.const(0, length.width), builder.habits.wide_copies
    if length.op == "const":
        longest, size = (_LONGEST_WIDE_ROW, _WIDE_STEP) if is_wide else (_LONGEST_ROW, _WIDEST)
        if looped := length.value & -size if length.value > longest else 0:
            _loop(builder, zero, T.const(looped, length.width), size, step)
        row = builder.new_row()
        for size, offset in _pieces(looped, length.value):
            step(size, offset, row)
        return
    whole = zero
    if align >= 4 or is_wide:
        size = _WIDEST if is_wide else min(align, _WIDEST)
        whole = T.and_(length, -size)
        _loop(builder, zero, whole, size, step)
    if is_wide:
        rest = T.and_(length, _WIDEST - 1)
        _loop(builder, zero, rest, 1, lambda size, at, row: step(size, T.add(whole, at), row))
    else:
        _loop(builder, whole, length, 1, step)


def _mover(memory: Memory, target: Place, source: Place) -> Step:
    def step(size: int, offset: Term | int, row: int) -> None:
        loaded = memory.load(source.moved(offset, size), size, row=row)
        memory.store(target.moved(offset, size), *loaded, row=row)

    return step


def copy(memory: Memory, target: Place, source: Place, length: Term) -> None:
    length = _narrowed(length, target, source)
    _cover(memory.builder, length, min(target.align, source.align), _mover(memory, target, source))


def move(memory: Memory, target: Place, source: Place, length: Term) -> None:
    """Copy between ranges that may overlap."""
    spaces = {target.space, source.space}
    if len(spaces) == 2 and Space.FLAT not in spaces and spaces & {Space.LOCAL, Space.PRIVATE}:
        copy(memory, target, source, length)
        return
    length = _narrowed(length, target, source)
    if length.op == "const" and length.value <= _LONGEST_ROW:
        read = [(at, memory.load(source.moved(at), size)) for size, at in _pieces(0, length.value)]
        for at, loaded in read:
            memory.store(target.moved(at), *loaded)
        return
    width = max(target.address.width, source.address.width)
    to, start = (memory.cast(p.address, p.space, Space.FLAT, width) for p in (target, source))
    backward, mover = T.ult(start, to), _mover(memory, target, source)

    def step(size: int, done: Term | int, row: int) -> None:
        assert isinstance(done, Term)
        mover(size, T.ite(backward, T.sub(T.add(length, -size), done), done), 0)

    size = math.gcd(length.value, _WIDEST) if length.op == "const" else 1
    _loop(memory.builder, T.const(0, length.width), length, size, step)


def fill(memory: Memory, target: Place, byte: Term, poison: Term | None, length: Term) -> None:
    def step(size: int, offset: Term | int, row: int) -> None:
        bits = T.concat(*[byte] * size)
        memory.store(target.moved(offset, size), bits, poison and T.sext(poison, size), row=row)

    _cover(memory.builder, _narrowed(length, target), target.align, step)
