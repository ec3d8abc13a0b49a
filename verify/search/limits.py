"""How far the search for a proof goes."""

from dataclasses import dataclass

from waveproof.specs.errors import Error


@dataclass(frozen=True)
class Limits:
    """How far a search goes.

    `budget` counts thousands of instructions walked and of nodes shown to the solver. `unroll` is
    the number of trips for which a loop with no known invariant is followed.
    """

    budget: int = 500
    unroll: int = 2

    def __post_init__(self) -> None:
        for name, value in (("budget", self.budget), ("bound on trips", self.unroll)):
            if value < 1:
                raise Error(f"the {name} is {value}, and must be at least 1")


DEFAULT_LIMITS = Limits()
