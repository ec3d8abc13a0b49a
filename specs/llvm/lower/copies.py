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

# Moves this many bytes at an offset, which is a multiple of that size if it is a term.
Step = Callable[[int, Term | int], None]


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
    step(size, offset.result)
    following = T.add(offset.result, size)
    offset.incoming = {before: start, body: following}
    builder.branch(T.eq(following, stop), after, body)
    builder.current = after


def _narrowed(length: Term, *places: Place) -> Term:
    """A length in no more bits than it takes to span the smallest of the address spaces."""
    if length.op == "const" and length.value < 1 << 32:
        return T.const(length.value, 32)
    return T.resize(length, min(place.address.width for place in places))


def _cover(builder: Builder, length: Term, align: int, step: Step) -> None:
    zero = T.const(0, length.width)
    if length.op == "const":
        looped = length.value & -_WIDEST if length.value > _LONGEST_ROW else 0
        if looped:
            _loop(builder, zero, T.const(looped, length.width), _WIDEST, step)
        for size, offset in _pieces(looped, length.value):
            step(size, offset)
        return
    whole = zero
    if align >= 4:
        size = min(align, _WIDEST)
        whole = T.and_(length, -size)
        _loop(builder, zero, whole, size, step)
    _loop(builder, whole, length, 1, step)


def _mover(memory: Memory, target: Place, source: Place) -> Step:
    def step(size: int, offset: Term | int) -> None:
        memory.store(target.moved(offset, size), *memory.load(source.moved(offset, size), size))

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

    def step(size: int, done: Term | int) -> None:
        assert isinstance(done, Term)
        mover(size, T.ite(backward, T.sub(T.add(length, -size), done), done))

    size = math.gcd(length.value, _WIDEST) if length.op == "const" else 1
    _loop(memory.builder, T.const(0, length.width), length, size, step)


def fill(memory: Memory, target: Place, byte: Term, poison: Term | None, length: Term) -> None:
    def step(size: int, offset: Term | int) -> None:
        bits = T.concat(*[byte] * size)
        memory.store(target.moved(offset, size), bits, poison and T.sext(poison, size))

    _cover(memory.builder, _narrowed(length, target), target.align, step)
