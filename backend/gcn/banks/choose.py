"""The pass `choose-banks`: the cheapest mapping and home for each value that the lanes share.

Users choose before their operands, so a value knows all that is needed of it. An **offer** is a
mapping and a home that meet those needs. It is charged for its instructions, for bringing its
operands to their banks, for the copies that its users take, and for its register while it lives.
Instructions weigh more with each loop around them. An operand with no other user is priced at its
own best offer, so a small tree changes units as a whole.

The checker sees that lanes agree on a vector result only if its own block computes it from scalars.
So a value is read back only there, and the operands that it relies on stay scalar.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from waveproof.backend.gcn.banks.assignment import Assignment, Choice, choice_of, is_compare
from waveproof.backend.gcn.banks.needs import Need, outside_needs
from waveproof.backend.gcn.banks.pressure import Pressure
from waveproof.backend.gcn.banks.table import (
    KINDS,
    SCALAR_BANKS,
    SCC,
    SGPR,
    VCC,
    VGPR,
    Bank,
    Mapping,
    route,
)
from waveproof.backend.gcn.rules.rule import Unit
from waveproof.specs.gcn.encoding.encode import is_inline
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits

_LOOP_WEIGHT, _DEEPEST = 4, 3
_TREE_DEPTH = 2


class Offer(NamedTuple):
    """A choice, and the four parts of its cost."""

    choice: Choice
    work: int
    operands: int
    copies: int
    register: int

    @property
    def cost(self) -> int:
        return self.work + self.operands + self.copies + self.register


class Decision(NamedTuple):
    """What the users needed, and the offers that met it. The first was taken."""

    needs: Sequence[Need]
    offers: list[Offer]


def prefers_scalar_branch() -> bool:
    """On a lane mask on which the lanes agree. This shapes the wave's route, so it comes first."""
    scalar, masked = KINDS["branch"].mappings
    return scalar.cost + route(VCC, SCC, True).cost < masked.cost


def choose_banks(banks: Assignment, known: KnownBits, target: Target) -> dict[Term, Decision]:
    """Changes `banks`. A value has no decision if its default costs nothing but its own work."""
    chooser = _Chooser(banks, known, target)
    for term in reversed(banks.choices):
        chooser.choose(term)
    banks.settle_followers()
    return chooser.decisions


class _Chooser:
    def __init__(self, banks: Assignment, known: KnownBits, target: Target) -> None:
        self._banks, self._graph = banks, banks.graph
        self._outside = outside_needs(banks, known)
        self._pressure = Pressure(banks, target)
        self._bus = target.chip.constant_bus
        self._passed_on: dict[Term, list[Need]] = {}
        self._relied_on: set[Term] = set()
        self._supplies: dict[tuple[Term, Bank | None, int], int] = {}
        self.decisions: dict[Term, Decision] = {}

    def choose(self, term: Term) -> None:
        banks, needs = self._banks, self._needs(term)
        if banks.follows(term):
            self._passed_on[term] = needs
            return
        old = banks.choices[term]
        span = self._pressure.span(term, [need.block for need in needs])
        if old.home is SGPR and old.mapping.result is SGPR and term.width > 1:
            is_content = all(need.bank is not VGPR for need in needs)
            if is_content and not self._pressure.price(term, SGPR, span):
                return
        offers = self._offers(term, needs, _TREE_DEPTH)
        offers.sort(key=lambda offer: (offer.cost, offer.choice != old))
        self.decisions[term] = Decision(needs, offers)
        mapping, home = offers[0].choice
        banks.assign(term, offers[0].choice)
        self._pressure.move(term, old.home, home, span)
        relies = home in SCALAR_BANKS or any(n.relies or n.bank in SCALAR_BANKS for n in needs)
        if relies and mapping.unit is Unit.VECTOR:
            self._relied_on.add(term)

    def _needs(self, term: Term) -> list[Need]:
        banks, graph = self._banks, self._graph
        needs = list(self._outside.get(term, ()))
        for user in graph.users[term]:
            block = graph.block[user]
            if user in self._passed_on:
                passed = self._passed_on[user]
                needs += passed if user.op == "extract" else (n._replace(part=term) for n in passed)
                continue
            bank: Bank | None = banks.choice(user).mapping.bank_for(term)
            if bank is VGPR and user.op != "concat" and len(self._on_bus(user)) <= self._room(user):
                bank = None
            needs.append(Need(bank, block, term, user in self._relied_on))
        home = graph.block[term]
        return [self._from_afar(term, n, home) if n.block != home else n for n in needs]

    def _from_afar(self, term: Term, need: Need, home: int) -> Need:
        if self._banks.uniformity.escapes(term, need.block):
            return Need(VGPR, home, need.part)
        return need._replace(bank=SGPR) if need.relies else need

    def _on_bus(self, user: Term) -> list[Term]:
        """The numbers that a vector instruction would read over the constant bus."""
        home = self._banks.home
        return [
            arg
            for arg in dict.fromkeys(user.args)
            if arg.width > 1 and (_is_literal(arg) if arg.op == "const" else home(arg) is SGPR)
        ]

    def _room(self, user: Term) -> int:
        return self._bus - any(arg.width == 1 for arg in user.args)

    def _weight(self, block: int) -> int:
        return int(_LOOP_WEIGHT ** min(self._graph.flow.depth(block), _DEEPEST))

    def _offers(self, term: Term, needs: Sequence[Need], depth: int) -> list[Offer]:
        block = self._graph.block[term]
        span, weight = self._pressure.span(term, [n.block for n in needs]), self._weight(block)
        offers = []
        for choice in self._choices(term, needs):
            mapping, home = choice
            assert mapping.result is not None
            copies = self._copies(term, choice, needs)
            if copies is not None:
                copies += weight * _copy_cost(term, mapping.result, home)
                work = 0 if home is SCC else weight * mapping.cost
                if mapping.result is SCC:
                    work += (
                        sum(self._weight(n.block) for n in needs if n.bank is SCC) * mapping.cost
                    )
                operands = self._operands(term, mapping, depth)
                register = self._pressure.price(term, SGPR if home is SCC else home, span)
                offers.append(Offer(choice, work, operands, copies, register))
        return offers

    def _choices(self, term: Term, needs: Sequence[Need]) -> Iterator[Choice]:
        kind, block = self._banks.kind(term), self._graph.block[term]
        if not term.args:
            yield choice_of(kind.mappings[0])
            if term.width > 1 and not any(need.relies for need in needs):
                yield choice_of(kind.mappings[0], VGPR)
                if kind.name == "load":
                    yield choice_of(kind.mappings[-1])
            return
        is_scalar = self._banks.uniformity.is_scalar
        is_stuck = any(_is_narrow(arg) and not is_scalar(arg, block) for arg in term.args)
        for mapping in kind.mappings[-1:] if is_stuck else kind.mappings:
            if mapping.result is SCC and not is_compare(term):
                # Computing it anew would keep its operands alive for nothing.
                if [need[:2] for need in needs] == [(SCC, block)]:
                    yield Choice(mapping, SCC)
                continue
            yield choice_of(mapping)
            if mapping.result is SCC:
                yield Choice(mapping, SCC)
            elif mapping.unit is Unit.VECTOR:
                if not _is_narrow(term):
                    yield Choice(mapping, SGPR)
            elif term.width > 1:
                yield Choice(mapping, VGPR)

    def _copies(self, term: Term, choice: Choice, needs: Sequence[Need]) -> int | None:
        """What the users pay, or None if one cannot be served. A block makes each copy once."""
        mapping, home = choice
        total = 0
        for bank, block, part, _ in dict.fromkeys(needs):
            if bank is SCC and mapping.result is SCC:
                continue
            if home is SCC or (bank is SGPR and home is not SGPR):
                return None
            if bank is SCC and home is VCC and block != self._graph.block[term]:
                return None
            if bank is not None:
                total += self._weight(block) * _copy_cost(part, home, bank)
        return total

    def _operands(self, term: Term, mapping: Mapping, depth: int) -> int:
        block = self._graph.block[term]
        if mapping.unit is not Unit.VECTOR:
            return sum(self._supply(arg, mapping.bank_for(arg), block, depth) for arg in term.args)
        total = sum(self._supply(a, VCC if a.width == 1 else None, block, depth) for a in term.args)
        on_bus = self._on_bus(term)
        if (excess := len(on_bus) - self._room(term)) > 0:
            surcharges = (
                self._supply(arg, VGPR, block, depth) - self._supply(arg, None, block, depth)
                for arg in on_bus
            )
            total += sum(sorted(surcharges)[:excess])
        return total

    def _supply(self, operand: Term, bank: Bank | None, block: int, depth: int) -> int:
        """The cost of having an operand in `bank`."""
        banks, graph = self._banks, self._graph
        if operand not in banks.choices:
            return self._weight(block) * _copy_cost(operand, SGPR, VGPR) if bank is VGPR else 0
        is_own = graph.use_count(operand) == 1 and graph.block[operand] == block
        if depth and is_own and operand.args and not banks.follows(operand):
            key = operand, bank, depth
            if key not in self._supplies:
                offers = self._offers(operand, [Need(bank, block, operand)], depth - 1)
                self._supplies[key] = min(offer.cost for offer in offers)
            return self._supplies[key]
        home = banks.choices[operand].home
        return self._weight(block) * _copy_cost(operand, home, bank) if bank else 0


def _is_narrow(term: Term) -> bool:
    """It is never read back, since the lanes need not agree on the bits above it."""
    return 1 < term.width < 32


def _is_literal(constant: Term) -> bool:
    return not is_inline(constant.value, max(constant.width, 32), True)


def _copy_cost(value: Term, source: Bank, destination: Bank) -> int:
    if source is destination:
        return 0
    return route(source, destination, value.width == 1).cost * ((value.width + 31) // 32)
