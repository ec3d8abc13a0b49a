"""Code for operations that reach across lanes or act on the wave."""

from waveproof.backend.gcn.values import Values
from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.program import Intrinsic, Statement


def is_scalar_intrinsic(statement: Statement) -> bool:
    return False


def define_intrinsic(values: Values, intrinsic: Intrinsic) -> None:
    raise Unsupported(f"in @{values.function.name}: {intrinsic.source}: not supported")


def select_intrinsic(values: Values, intrinsic: Intrinsic, block: int, rank: int) -> None:
    raise NotImplementedError
