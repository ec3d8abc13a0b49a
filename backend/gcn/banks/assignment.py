"""The mapping and the home of each value, which selection carries out."""

from collections.abc import Iterable
from typing import NamedTuple

from waveproof.backend.gcn.banks.table import (
    KINDS,
    SCALAR_BANKS,
    SCC,
    SGPR,
    VGPR,
    Bank,
    Kind,
    Mapping,
    kind_of,
)
from waveproof.backend.gcn.divergence.uniformity import Sharing, Uniformity
from waveproof.backend.gcn.rules.rule import Unit
from waveproof.specs.ir.program import Load, Phi
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_COMPARES = frozenset({"eq", "ult", "slt", "fcmp", "extract"})

# A launch or an intrinsic puts its result where it will.
_GIVEN = Kind("given", KINDS["extract-words"].mappings)
_GIVEN_TRUTH = Kind("given", KINDS["truth-logic"].mappings[::2])


def is_compare(term: Term) -> bool:
    """Whether a truth value comes straight from numbers, so that it is cheap to compute anew."""
    return (term.args[0] if T.is_not(term) else term).op in _COMPARES


class Choice(NamedTuple):
    """A value is computed by `mapping`, and copied at once to `home`, where its users find it.

    SCC cannot keep a value, so each user that wants it there has it computed anew.
    """

    mapping: Mapping
    home: Bank


def choice_of(mapping: Mapping, home: Bank | None = None) -> Choice:
    assert mapping.result is not None
    return Choice(mapping, home or (SGPR if mapping.result is SCC else mapping.result))


class Assignment:
    """Starts with the defaults. `choices` lacks only values that may differ from lane to lane.

    `moved` has the values that one unit computes and that live in the other's registers.
    `crowded` has the phis that would be scalar if there were SGPRs enough.
    """

    def __init__(self, uniformity: Uniformity, crowded: Iterable[Term] = ()) -> None:
        self.crowded = frozenset(crowded)
        self.uniformity, self.graph = uniformity, uniformity.graph
        self.choices: dict[Term, Choice] = {}
        self.moved: set[Term] = set()
        for term, sharing in uniformity.sharing.items():
            if sharing is not Sharing.VECTOR and term.op != "const":
                kind = self.kind(term)
                if sharing is Sharing.SCALAR:
                    self.assign(term, choice_of(kind.mappings[0], kind.home))
                else:
                    self.assign(term, choice_of(kind.mappings[-1]))
        self.settle_followers()

    def kind(self, term: Term) -> Kind:
        if term.args:
            return kind_of(term, self.uniformity.target)
        definition = self.graph.definitions.get(term)
        if isinstance(definition, Phi):
            return KINDS["phi"]
        if isinstance(definition, Load):
            return KINDS["load"]
        return _GIVEN_TRUTH if term.width == 1 else _GIVEN

    def assign(self, term: Term, choice: Choice) -> None:
        self.choices[term] = choice
        if (choice.mapping.unit is Unit.VECTOR) == (choice.home in SCALAR_BANKS):
            self.moved.add(term)
        else:
            self.moved.discard(term)

    def follows(self, term: Term) -> bool:
        """Whether a term has no code and no choice of its own, but those of its operands."""
        if term.width == 1:
            return T.is_not(term) and is_compare(term)
        if term.op == "extract":
            return term.value % 32 == 0
        return term.op in ("concat", "zext") and term.width > 32

    def settle_followers(self) -> None:
        for term in filter(self.follows, self.choices):
            mappings, block = self.kind(term).mappings, self.graph.block[term]
            if not all(self.is_scalar(arg, block) for arg in term.args):
                self.assign(term, choice_of(mappings[-1]))
            elif self.unit(term.args[0]) is Unit.CONDITION and term.width == 1:
                self.assign(term, choice_of(mappings[1], self.choices[term.args[0]].home))
            else:
                self.assign(term, choice_of(mappings[0]))

    def choice(self, term: Term) -> Choice:
        return self.choices.get(term) or choice_of(self.kind(term).mappings[-1])

    def unit(self, term: Term) -> Unit:
        choice = self.choices.get(term)
        return Unit.VECTOR if choice is None else choice.mapping.unit

    def home(self, term: Term) -> Bank:
        if term.width > 1 and term not in self.choices:
            return VGPR
        return self.choice(term).home

    def is_scalar(self, term: Term, block: int) -> bool:
        """Whether `block` finds one value for the whole wave."""
        choice = self.choices.get(term)
        if choice is None:
            return term.op == "const"
        return choice.home in SCALAR_BANKS and not self.uniformity.escapes(term, block)

    def branch(self, block: int) -> Mapping | None:
        """None where both edges lead to the same stop."""
        stop, (scalar, masked) = self.uniformity.plan.stop_of[block], KINDS["branch"].mappings
        return scalar if len(stop.direct) == 2 else masked if stop.splits else None
