"""Changes to a kernel's blocks that a witness may ask for by name, before anything is proved.

They are trusted, and tests run the interpreter on kernels before and after.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from waveproof.specs.ir.program import Kernel
from waveproof.specs.lemmas import atomics


class Expansion(NamedTuple):
    """`apply` returns its argument if there is nothing to expand, and never changes it."""

    apply: Callable[[Kernel], Kernel]
    assumptions: tuple[str, ...] = ()


EXPANSIONS: dict[str, Expansion] = {
    "atomic-loops": Expansion(
        partial(atomics.expand, wanted=atomics.lacks_instruction),
        (
            "an atomic that the chip lacks equals its compare-and-swap loop (tested, not proved)",
            "a compare-and-swap loop ends",
        ),
    ),
    "private-atomics": Expansion(partial(atomics.expand, wanted=atomics.is_private)),
}
