"""What a cut claims, in the form in which `Registers` keeps it.

Most of a cut's claims are those of the cut before, about places that the code between leaves
alone. Each claim is therefore worked out once, and one that plainly still holds is not proved.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.lane import Lockstep
from waveproof.verify.check.gcn.registers import Registers
from waveproof.verify.check.refinement.roots import Roots

_SHARED_KINDS = ("s", "scc", "lane")


class _Entry(NamedTuple):
    """A view to which `claim` gives a term. `roots` are those that the claim mentions."""

    view: Location
    term: Term
    claim: Holds
    roots: int
    shared: frozenset[Term]


class Invariant:
    """The claims of one cut."""

    def __init__(self, claims: Sequence[Holds], entries: list[_Entry], blank: Registers) -> None:
        self.claims = claims
        self._blank = blank
        self._scalars = [entry for entry in entries if entry.view.kind not in ("v", "slot")]
        self._vectors = [entry for entry in entries if entry.view.kind in ("v", "slot")]

    def assumed(self) -> tuple[Registers, Lockstep]:
        """Registers of which just this is known."""
        registers = self._blank.copy()
        registers.misses = []
        registers.scalars = {entry.view: entry.term for entry in self._scalars}
        registers.vectors = {entry.view: entry.term for entry in self._vectors}
        return registers, Lockstep(set().union(*[entry.shared for entry in self._scalars]))

    def in_doubt(self, registers: Registers, replaced: int) -> Iterable[Holds]:
        """All claims but those whose terms are in place, and mention no `replaced` root."""
        files = (self._scalars, registers.scalars.get), (self._vectors, registers.vectors.get)
        return {
            claim: None
            for entries, held in files
            for view, term, claim, roots, _ in entries
            if held(view) is not term or roots & replaced
        }


class Invariants:
    """Makes invariants, and remembers the entries of each claim."""

    def __init__(self, code: Code, roots: Roots) -> None:
        self._roots = roots
        self._blank = Registers(code, roots)
        self._entries: dict[Holds, list[_Entry]] = {}

    def of(self, claims: Sequence[Holds]) -> Invariant:
        """Of two claims about one place, the wider is the one that is assumed."""
        known = self._entries.get
        entries = [
            entry
            for claim in sorted(claims, key=attrgetter("term.width"))
            for entry in known(claim) or self._work_out(claim)
        ]
        return Invariant(claims, entries, self._blank)

    def _work_out(self, claim: Holds) -> list[_Entry]:
        registers, lockstep = self._blank.copy(), Lockstep(set())
        registers.assume(claim)
        if claim.location.kind in _SHARED_KINDS:
            lockstep.share(claim.term)
        roots, shared = self._roots.of(claim.term), frozenset(lockstep.shared)
        views = registers.scalars | registers.vectors
        self._entries[claim] = [_Entry(*view, claim, roots, shared) for view in views.items()]
        return self._entries[claim]
