"""What a proof takes for granted, in the words that a verdict shows."""

from waveproof.specs.ir.program import Barrier, MatrixProduct
from waveproof.verify.check.refinement.source import SourceKernel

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


def of(source: SourceKernel) -> tuple[str, ...]:
    statements = source.statements.values()
    applies = {
        _FLOATS: source.roots.has_floats,
        _BARRIERS: any(isinstance(each, Barrier) for each in statements),
        _MATRICES: any(isinstance(each, MatrixProduct) for each in statements),
    }
    chosen = (assumption for assumption, holds in applies.items() if holds)
    return (*_ALWAYS, *chosen, *source.layout.assumptions, *source.replay.assumptions)
