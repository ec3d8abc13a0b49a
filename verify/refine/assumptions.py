"""What a proof takes for granted, in the words that a verdict shows."""

from waveproof.specs.ir.program import Barrier, MatrixProduct, Space
from waveproof.verify.refine.source import Source

_ALWAYS = (
    "the IR has no undefined behaviour and no data race",
    "the chip and the runtime behave as specs/ says",
)
_FLOATS = "which NaN a float operation returns is not compared"
_BARRIERS = "a group's work-items reach the same barriers, in the same trips of their loops"
_MATRICES = (
    "a matrix instruction is opaque: given the operands of the IR's intrinsic it has its results, "
    "and all 64 lanes of a wave have work-items that reach it together"
)
_GLOBALS = "no other kernel uses this one's writable global variables"
_UNALIGNED = "the chip is in the mode that allows unaligned accesses, as ROCm sets it"


def of(source: Source) -> tuple[str, ...]:
    statements = source.statements.values()
    applies = {
        _FLOATS: source.roots.has_floats,
        _BARRIERS: any(isinstance(each, Barrier) for each in statements),
        _MATRICES: any(isinstance(each, MatrixProduct) for each in statements),
        _GLOBALS: any(item.writable for _, item in source.layout.placed[Space.GLOBAL]),
        _UNALIGNED: source.has_unaligned_transfer,
    }
    chosen = (assumption for assumption, holds in applies.items() if holds)
    return (*_ALWAYS, *chosen, *source.replay.assumptions)
