"""A shader's **effects** on the world around it, which are `Intrinsic` statements over words.

Each effect has one form, whichever intrinsic it came from. Constants come first.

    export       target, channels, flags, x, y, z, w    a channel that is off is 0
    buffer.OP    bytes, cache bits, resource (4), offset, scalar offset, data...
    interp.p1    attribute, m0, i                       P10 * i + P0
    interp.p2    attribute, m0, j, addend               P20 * j + addend
    interp.mov   attribute, m0, which                   P10, P20 or P0
    message      code, m0
    return       the words of the result

An attribute is numbered 4 * index + channel. OP is `load`, `store`, or the operation of an
`Atomic` statement.
"""

from waveproof.specs.ir.program import Intrinsic, Statement

EXPORT, MESSAGE, RETURN = "export", "message", "return"
INTERP_P1, INTERP_P2, INTERP_MOV = "interp.p1", "interp.p2", "interp.mov"
BUFFER = "buffer."

DONE, COMPRESSED, VALID_MASK = 1, 2, 4  # the flags of an export
GLC, SLC, DLC = 1, 2, 4  # the cache bits of a buffer access

# The assembler's names for those bits.
EXPORT_FLAGS = {"done": DONE, "compr": COMPRESSED, "vm": VALID_MASK}
CACHE_BITS = {"glc": GLC, "slc": SLC, "dlc": DLC}

POSITION_TARGETS = range(12, 17)


def is_effect(statement: Statement) -> bool:
    return isinstance(statement, Intrinsic) and is_effect_name(statement.name)


def is_effect_name(name: str) -> bool:
    return name in (EXPORT, MESSAGE, RETURN) or name.startswith((BUFFER, "interp."))
