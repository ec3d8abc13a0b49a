"""What a proof takes for granted, in the words that a verdict shows."""

from collections.abc import Collection

from waveproof.specs.ir.program import Barrier, MatrixProduct, Statement
from waveproof.verify.check.refinement.roots import Roots

ALWAYS = (
    "the IR has no undefined behaviour and no data race",
    "the chip and the runtime behave as specs/ says",
)
_FLOATS = "which NaN a float operation returns is not compared"
_BARRIERS = "a group's work-items reach the same barriers, in the same trips of their loops"
_MATRICES = (
    "a matrix instruction is opaque: given the operands of the IR's intrinsic it has its results, "
    "and all 64 lanes of a wave have work-items that reach it together"
)


def of(statements: Collection[Statement], roots: Roots) -> tuple[str, ...]:
    applies = {
        _FLOATS: roots.has_floats,
        _BARRIERS: any(isinstance(each, Barrier) for each in statements),
        _MATRICES: any(isinstance(each, MatrixProduct) for each in statements),
    }
    return tuple(filter(applies.get, applies))
