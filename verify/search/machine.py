"""What the search for cuts needs of a family of chips."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Protocol, Self

from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.refinement.facts import Facts
from waveproof.verify.check.refinement.memory import LaneEvent
from waveproof.verify.check.refinement.source import Route
from waveproof.verify.search.graph import Graph


class Registers(Protocol):
    def read(self, location: Location) -> Term: ...

    def held(self, holds: Holds) -> Term: ...


class Lane(Protocol):
    """The lane of either family's walk."""

    address: int
    facts: Facts
    events: list[LaneEvent]

    @property
    def registers(self) -> Registers: ...

    def fork(self, *conditions: Term) -> Self: ...


class Machine(ABC):
    """Walks lanes from one of the graph's stops to the next."""

    graph: Graph
    at_entry: Sequence[Holds]

    @abstractmethod
    def start(self, address: int, holds: Sequence[Holds]) -> Lane: ...

    @abstractmethod
    def paths(self, lane: Lane, routes: Sequence[Route] | None) -> Iterator[tuple[Lane, bool]]:
        """The lane leaves its stop. Each that comes of it is given with whether it has ended."""

    @abstractmethod
    def arrived(self, lane: Lane) -> Lane:
        """A copy that can be held against the claims of a cut."""

    @abstractmethod
    def locations(self, lane: Lane) -> list[Location]:
        """The places of which something is known."""

    @abstractmethod
    def written(self, address: int) -> set[Location]:
        """The registers that an instruction writes."""
