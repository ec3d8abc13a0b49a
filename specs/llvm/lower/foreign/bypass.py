"""A 64-bit division that branches to a 32-bit one, where that will do."""

from collections.abc import Sequence

from waveproof.specs.ir.arithmetic import INTEGER, Value
from waveproof.specs.ir.builder import Builder
from waveproof.specs.terms import build as T

_BY_WORDS = {"udiv": "udiv", "sdiv": "udiv", "urem": "urem", "srem": "urem"}


def bypassed(builder: Builder, op: str, args: Sequence[Value], value: Value) -> Value:
    """Operands with no bit in their high words are not negative, and divide as words."""
    if op not in _BY_WORDS or [each.width for each in value] != [64]:
        return value
    (x,), (y,) = args
    short, long, after = (builder.new_block() for _ in range(3))
    builder.branch(T.eq(T.extract(T.or_(x, y), 32, 32), 0), short, long)
    builder.blocks[short].successors = builder.blocks[long].successors = (after,)
    builder.current = after
    word = INTEGER[_BY_WORDS[op]](T.extract(x, 0, 32), T.extract(y, 0, 32))
    phi = builder.phi(64)
    phi.incoming = {short: T.zext(word, 64), long: value[0]}
    return (phi.result,)
