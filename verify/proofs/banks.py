"""`banks/`: each row of the bank table is legal and keeps the value, and some row always serves.

A row's code runs from operands in the banks that it names, and its result is read from the bank
that it names. All other registers hold anything. The lane is any active one of any wave.
"""

import random
from collections.abc import Iterator
from functools import cache, partial, reduce

from waveproof.backend.gcn.banks import table
from waveproof.backend.gcn.banks.table import SCALAR_BANKS, Bank, Kind, Mapping, Repair
from waveproof.backend.gcn.divergence import uniformity
from waveproof.backend.gcn.divergence.uniformity import Sharing
from waveproof.backend.gcn.mir import machine
from waveproof.backend.gcn.rules import index
from waveproof.backend.gcn.rules.rule import Rule, RuleStep, Unit
from waveproof.backend.gcn.select import values
from waveproof.backend.gcn.select.builder import Builder
from waveproof.backend.gcn.select.match import match
from waveproof.backend.passes.rewrite import is_legal
from waveproof.specs.errors import Error
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.encoding.operands import Slot
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import EXEC, Instruction, Operand, Register
from waveproof.specs.gcn.meaning.actions import Action
from waveproof.specs.terms import build as T
from waveproof.specs.terms.conversions import CONVERSIONS
from waveproof.specs.terms.core import Term, intern
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.specs.terms.words import whole_words, words
from waveproof.specs.witness import Location
from waveproof.verify.proofs.bus import real_instruction
from waveproof.verify.proofs.equality import prove_case
from waveproof.verify.proofs.framework import Proof, Refuted, Session
from waveproof.verify.proofs.instances import Case, Shapes
from waveproof.verify.proofs.lane import SCC, TARGETS, SymbolicLane
from waveproof.verify.proofs.selection import Selection, premises

_WORD, _TRUTH, _ADDRESS = T.var("a", 32), T.var("p", 1), T.var("A", 64)
_OF_ROOTS = {"phi": (_WORD, _TRUTH), "load": (_ADDRESS,), "branch": (_TRUTH,)}


def _has_room(bank: Bank, value: Term) -> bool:
    return value.width == 1 or bank in (Bank.SGPR, Bank.VGPR)


class _Wave:
    """What it means for a bank to hold a value."""

    def __init__(self, lane: SymbolicLane) -> None:
        self.lane, size = lane, lane.target.wave_size
        self._exec = lane.value(Register("s", EXEC, lane.target.mask_size))
        self._number = T.zext(lane.lane(), size)

    def is_active(self) -> Term:
        return self._bit(self._exec)

    def _bit(self, mask: Term) -> Term:
        return T.extract(T.lshr(mask, self._number), 0, 1)

    def put(self, bank: Bank, value: Term) -> Register:
        """For SCC, the register holds anything."""
        lane = self.lane
        if not _has_room(bank, value):
            raise Refuted(f"{bank.value} cannot hold {value.width} bits")
        if bank is Bank.SCC:
            lane.contents[SCC] = value
            return lane.new("s", lane.target.mask_size)
        if value.width == 1 and bank is not Bank.VGPR:
            return lane.holding_truth(value, is_uniform=bank is Bank.SGPR)
        spare = whole_words(value.width) - value.width
        above = T.const(0, 31) if value.width == 1 else spare and T.var(f"above({value})", spare)
        held = T.concat(value, above) if above else value
        return lane.holding("v" if bank is Bank.VGPR else "s", held)

    def agreeing(self, mask: Register, truth: Term) -> Term:
        """That each active lane's bit of `mask` is `truth`."""
        differing = T.xor(self.lane.value(mask), T.sext(truth, self._exec.width))
        return T.eq(T.and_(differing, self._exec), 0)

    def outcome(self, bank: Bank, register: Register, value: Term) -> tuple[Term, Term]:
        """What the bank should hold, and what it does."""
        lane = self.lane
        if not _has_room(bank, value):
            raise Refuted(f"{bank.value} cannot hold {value.width} bits")
        if bank is Bank.SCC:
            return value, lane.read(SCC)
        if register.file != ("v" if bank is Bank.VGPR else "s"):
            raise Refuted(f"the result is not in {bank.value}")
        if bank is Bank.VCC:
            own = lane.contents.get(Location("mask", register.first))
            return value, own or self._bit(lane.value(register))
        held = lane.value(register)
        if value.width > 1:
            return value, T.extract(held, 0, value.width)
        return T.resize(value, held.width, is_signed=bank is Bank.SGPR), held


def _prove_all(session: Session, cases: dict[Case, str]) -> None:
    for case, where in cases.items():
        try:
            prove_case(session, case)
        except Refuted as failure:
            raise Refuted(f"{where}, with {failure}") from None


def _on(target: Target) -> str:
    return f"on {target.chip.name}, wave{target.wave_size}"


def _run(lane: SymbolicLane, instruction: Instruction) -> Action:
    try:
        encode(instruction, lane.target)
    except Error as error:
        raise Refuted(f"it is not legal {_on(lane.target)}: {error}") from None
    return lane.execute(instruction)


def _repair_case(repair: Repair, target: Target) -> Case:
    wave, value = _Wave(SymbolicLane(target)), _TRUTH if repair.is_truth else _WORD
    result = source = wave.put(repair.source, value)
    assuming = [wave.is_active()]
    if repair.needs_uniform and repair.source is Bank.VCC:
        assuming.append(wave.agreeing(source, value))
    if repair.source is Bank.SGPR:  # its words alone must make it a lane mask
        wave.lane.contents.pop(Location("mask", source.first), None)
    if repair.code:
        function = machine.Function("trial", target)
        function.new("s", source.first)
        block, given = machine.MachineBlock("trial"), function.new(source.file, source.size)
        is_vector = repair.destination is Bank.VGPR
        size = target.mask_size if repair.is_truth and not is_vector else 1
        kept = function.new("v" if is_vector else "s", size)
        op = Builder(function, block).repair(
            repair, None if repair.destination is Bank.SCC else kept, machine.words(given)
        )
        for each in (*block.all_ops(), op):
            action = _run(wave.lane, real_instruction(each.instruction))
            if action.special == "readfirstlane" and action.moved and repair.needs_uniform:
                assuming.append(T.eq(action.moved, action.args[0]))
        result = kept._replace(first=kept.first - machine.VIRTUAL)
    return Case(*wave.outcome(repair.destination, result, value), tuple(assuming))


def prove_repair(repair: Repair, session: Session) -> None:
    _prove_all(session, {_repair_case(repair, t): f"`{repair.code}` {_on(t)}" for t in TARGETS})


class _Mapped(Selection):
    """A rule's code, with its operands and its result where a mapping has them."""

    def __init__(self, rule: Rule, mapping: Mapping, target: Target) -> None:
        self.mapping, self.wave = mapping, _Wave(SymbolicLane(target))
        super().__init__(rule, mapping.unit, self.wave.lane)

    def holding(self, name: str, value: Term) -> Register:
        return self.wave.put(self.mapping.bank_for(value), value)

    def operand(self, text: str, slot: Slot) -> Operand:
        operand = super().operand(text, slot)
        if isinstance(operand, Register) and operand.file not in slot.accepts:
            raise Refuted(f"{text} is in a bank that its instruction cannot use")
        return operand

    def step(self, step: RuleStep) -> None:
        if step.mnemonic == "vcc" and self.mapping.truths is not Bank.VCC:
            raise Refuted(f"{step.operands[0]} is not in a lane mask")
        if step.mnemonic != "scc":
            super().step(step)


@cache
def _legal_nodes() -> list[Term]:
    """Each operation over variables, in each form that is left after rewriting.

    A conversion that scales has no rule: it is its one vector instruction.
    """
    shapes, found = Shapes((1, 8, 16, 32, 64), random.Random(0)), []
    for op, row in OPERATIONS.items():
        for term, _ in (
            shapes.of(f"{op}(*)") if row.signature[0] != ":" and op not in CONVERSIONS else ()
        ):
            if op == "mul" and term.width == 64:
                term = T.mul(*(T.zext(word, 64) for word in words(term.args[0])))
            elif op == "shl" and term.width < 32:
                term = intern(op, term.width, (term.args[0], T.const(3, term.width)))
            elif op == "fcmp":
                term = T.fcmp(term.value | 1, *term.args)
            found += [term] if is_legal(term) else []
    return list(dict.fromkeys([*found, T.concat(_WORD, T.var("b", 32))]))


def _nodes_of(kind: Kind) -> dict[Term, list[Target]]:
    """Each with the targets on which it is of this kind."""
    found = {
        term: [target for target in TARGETS if table.kind_of(term, target).name == kind.name]
        for term in _legal_nodes()
    }
    return {term: targets for term, targets in found.items() if targets}


def _rule_cases(kind: Kind, mapping: Mapping) -> Iterator[tuple[Case, str]]:
    assert mapping.result is not None
    for term, targets in _nodes_of(kind).items():
        if OPERATIONS[term.op].opaque:  # A chip that lacks its instruction refuses it.
            targets = [t for t in targets if index.rules_for(term, Unit.VECTOR, t)] or targets
        for target in targets:
            rules = index.rules_for(term, mapping.unit, target)
            rule = next((r for r in rules if match(r, term, KnownBits(), lambda _: True)), None)
            if rule is None:
                raise Refuted(f"{term} has no {mapping.unit.value} rule {_on(target)}")
            code = _Mapped(rule, mapping, target)
            sides = code.wave.outcome(mapping.result, code.registers["d"], rule.pattern)
            yield Case(*sides, premises(rule)), f"{term} by `{rule.code}` {_on(target)}"


def _renaming_cases(kind: Kind, mapping: Mapping) -> Iterator[tuple[Case, str]]:
    if mapping.result is not mapping.numbers:
        raise Refuted("with no code, a word stays in its bank")
    for term in _nodes_of(kind):
        for at in range(values.word_count(term.width)):
            wanted, named = values.word_term(term, at), values.word_term(*values.renamed(term, at))
            yield Case(wanted, T.extract(named, 0, wanted.width), ()), f"word {at} of {term}"


def _instruction_cases(kind: Kind, mapping: Mapping) -> Iterator[tuple[Case, str]]:
    """A phi copies its operand, a load reads at it, and a branch takes the lanes where it holds."""
    value = _OF_ROOTS[kind.name][0]
    if kind.name == "phi" and mapping.truths is not mapping.result:
        raise Refuted("a truth value is copied word by word, so it stays in its bank")
    for target in TARGETS:
        wave = _Wave(lane := SymbolicLane(target))
        result = lane.new("v" if mapping.result is Bank.VGPR else "s")
        named: dict[str, Operand] = {"a": wave.put(mapping.bank_for(value), value), "d": result}
        named |= {"t": lane.new("s", target.mask_size), "off": None, "0": 0}
        name, *operands = mapping.code.format(mask=target.wave_size).replace(",", "").split()
        if opcodes.lookup(name, target) is None:
            raise Refuted(f"there is no {name} {_on(target)}")
        lane.contents[Location("mask", EXEC)] = T.TRUE
        action = _run(lane, Instruction(name, tuple(named[each] for each in operands)))
        where, sides = f"`{mapping.code}` {_on(target)}", []
        if mapping.result is None:
            sides.append((value, action.condition or lane.read(Location("mask", EXEC))))
        elif kind.name == "phi":
            sides.append(wave.outcome(mapping.result, result, value))
        for transfer in action.transfers:
            assert mapping.result is not None and transfer.result is not None
            sides += (
                (value, transfer.address),
                wave.outcome(mapping.result, result, transfer.result),
            )
        if not sides:
            raise Refuted(f"{where} does not load")
        aligned = (T.eq(T.and_(value, 3), 0),) if action.transfers else ()
        yield from ((Case(*each, aligned), where) for each in sides)


def prove_mapping(kind: Kind, mapping: Mapping, session: Session) -> None:
    if mapping.result in SCALAR_BANKS and not {mapping.numbers, mapping.truths} <= {*SCALAR_BANKS}:
        raise Refuted("its operands may differ from lane to lane, and its result cannot")
    if kind.name in _OF_ROOTS:
        cases = _instruction_cases(kind, mapping)
    elif kind.name in [each.name for each in table.RENAMINGS]:
        cases = _renaming_cases(kind, mapping)
    else:
        cases = _rule_cases(kind, mapping)
    if not (found := dict(cases)):
        raise Refuted("no operation is of this kind")
    _prove_all(session, found)


def _is_in(place: Term, *banks: Bank) -> Term:
    return reduce(T.or_, (T.eq(place, list(Bank).index(bank)) for bank in banks), T.FALSE)


def _may_hold(place: Term, is_uniform: Term, value: Term) -> Term:
    has_room = _is_in(place, *(bank for bank in Bank if _has_room(bank, value)))
    return T.and_(has_room, T.or_(is_uniform, T.not_(_is_in(place, *SCALAR_BANKS))))


def _reaches(source: Bank, destination: Bank, is_uniform: Term, value: Term) -> Term:
    try:
        route = table.route(source, destination, value.width == 1)
    except ValueError:
        return T.FALSE
    return is_uniform if route.needs_uniform else T.TRUE


def _prove_served(
    kind: Kind, operands: tuple[Term, ...], result: Term | None, session: Session
) -> None:
    last, assuming, claims, all_uniform = kind.mappings[-1], [], [], T.TRUE
    for at, operand in enumerate(operands):
        place, is_uniform = T.var(f"bank of operand {at}", 2), T.var(f"operand {at} is uniform", 1)
        assuming.append(_may_hold(place, is_uniform, operand))
        all_uniform, wanted = T.and_(all_uniform, is_uniform), last.bank_for(operand)
        ways = (T.and_(_is_in(place, b), _reaches(b, wanted, is_uniform, operand)) for b in Bank)
        claims.append(reduce(T.or_, ways))
    if result is not None and last.result is not None:
        place = T.var("bank that a user needs", 2)
        assuming.append(_may_hold(place, all_uniform, result))
        ways = (
            T.and_(_is_in(place, b), _reaches(last.result, b, all_uniform, result)) for b in Bank
        )
        claims.append(reduce(T.or_, ways))
    if (found := session.counterexample(reduce(T.and_, claims), assuming)) is not None:
        shown = (
            f"{v}: {list(Bank)[n].value if v.width == 2 else bool(n)}" for v, n in found.items()
        )
        raise Refuted(f"no copies lead to the last mapping and on, with {'; '.join(shown)}")


def prove_exists(kind: Kind, session: Session) -> None:
    """Wherever operands and users may lawfully be, the last mapping and some repairs join them."""
    for value in _OF_ROOTS.get(kind.name, ()):
        result = {"phi": value, "load": _WORD}.get(kind.name)
        _prove_served(kind, (value,), result, session)
    for term, targets in _nodes_of(kind).items():
        _prove_served(kind, term.args, term, session)
        if {uniformity.sharing_of(term, Sharing.VECTOR, t) for t in targets} != {Sharing.VECTOR}:
            raise Refuted(f"{term} may differ from lane to lane, yet counts as shared")


def proofs() -> Iterator[Proof]:
    for kind in table.KINDS.values():
        for mapping in kind.mappings:
            check = partial(prove_mapping, kind, mapping)
            yield Proof(f"banks/mapping/{kind.name}.{mapping.name}", check, kind)
        yield Proof(f"banks/exists/{kind.name}", partial(prove_exists, kind), kind)
    for repair in table.REPAIRS:
        yield Proof(f"banks/repair/{repair.name}", partial(prove_repair, repair), repair)
