"""What a proof takes for granted, in the words that a verdict shows."""

from collections.abc import Collection

from waveproof.specs.assumptions import assumption
from waveproof.specs.ir.program import (
    Barrier,
    Collective,
    CounterWait,
    MatrixOperation,
    Statement,
    Store,
)
from waveproof.verify.check.refinement.roots import Roots

ALWAYS = (
    assumption("defined"),
    assumption("model"),
)


def of(statements: Collection[Statement], roots: Roots) -> tuple[str, ...]:
    applies = {
        assumption("nan"): roots.has_floats,
        assumption("barriers"): any(isinstance(each, Barrier) for each in statements),
        assumption("counts"): any(isinstance(each, CounterWait) for each in statements),
        assumption("async"): any(isinstance(s, Store) and s.is_async for s in statements),
        assumption("convergence"): any(isinstance(each, Collective) for each in statements),
        assumption("matrices"): any(isinstance(each, MatrixOperation) for each in statements),
    }
    return tuple(filter(applies.get, applies))
