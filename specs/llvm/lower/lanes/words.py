"""Collectives move words. These make them for values of any width."""

from collections.abc import Callable, Sequence
from functools import partial

from waveproof.specs.ir import inputs, lanes
from waveproof.specs.ir.arithmetic import Value
from waveproof.specs.ir.builder import Builder
from waveproof.specs.ir.program import Collective
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

LAST_LANE = T.add(inputs.WAVE_SIZE, -1)

NewRoot = Callable[[int], Term]


def words_of(scalars: Sequence[Term]) -> list[Term]:
    whole = T.concat(*scalars)
    extents = ((low, min(32, whole.width - low)) for low in range(0, whole.width, 32))
    return [T.zext(T.extract(whole, *extent), 32) for extent in extents]


def scalars_of(words: Sequence[Term], like: Value) -> Value:
    whole, low, found = T.concat(*words), 0, []
    for scalar in like:
        found.append(T.extract(whole, low, scalar.width))
        low += scalar.width
    return tuple(found)


def emit(
    builder: Builder, name: str, new_root: NewRoot, *args: Term, old_is_open: bool = False
) -> Term:
    result = new_root(32)
    builder.emit(
        Collective(number=0, name=name, args=args, results=(result,), old_is_open=old_is_open)
    )
    return result


def first(builder: Builder, value: Term, new_root: NewRoot | None = None) -> Term:
    """The first lane's `value`. One that comes from the launch alone is every lane's."""
    if lanes.are_alike([value]):
        return value
    read = partial(emit, builder, "amdgcn.readfirstlane", new_root or builder.root)
    return scalars_of(list(map(read, words_of([value]))), (value,))[0]


def read_lane(builder: Builder, value: Term, number: Term) -> Term:
    """`number` must be the same in all lanes."""
    read = [emit(builder, "amdgcn.readlane", builder.root, w, number) for w in words_of([value])]
    return scalars_of(read, (value,))[0]


def ballot(builder: Builder, holds: Term) -> Term:
    """64 bits, at either wave size."""
    low, high = builder.root(32), builder.root(32)
    builder.emit(Collective(number=0, name="amdgcn.ballot", args=(holds,), results=(low, high)))
    return T.concat(low, lanes.upper_half(high))
