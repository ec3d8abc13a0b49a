"""The argument that asks for LDS. It is on its own so that it can be imported without NumPy."""

import operator
from dataclasses import dataclass

from waveproof.specs.errors import Error


@dataclass(frozen=True)
class Local:
    """`nbytes` of local memory for each work-group.

    After the kernel's own arguments, one more gives the size of its dynamic LDS, as a HIP launch
    does.
    """

    nbytes: int

    def __post_init__(self) -> None:
        if not hasattr(self.nbytes, "__index__") or operator.index(self.nbytes) < 0:
            raise Error(f"Local takes a number of bytes, not {self.nbytes!r}")
        object.__setattr__(self, "nbytes", operator.index(self.nbytes))
