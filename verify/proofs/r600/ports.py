"""The bundler's checks of ports and constants agree with the rules stated as constraints.

The steps that claim a port are run on symbolic addresses, which proves by induction that any
sequence of them does. What lies between the steps and the search is tried in full on small groups,
and on a sample of full ones.
"""

import itertools
import random
from collections.abc import Iterator, Sequence
from functools import partial, reduce

from waveproof.backend.r600.schedule import ports
from waveproof.backend.r600.schedule.ports import CHANNELS, CYCLES
from waveproof.specs.r600 import group_rules
from waveproof.specs.r600.group_rules import ConstantPorts, Kind, Read, Shape, broken_rules
from waveproof.specs.r600.program import MAX_LITERALS
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.verify.check.r600.decisions import cross_check
from waveproof.verify.check.smt.solver import Undecided
from waveproof.verify.check.verdict import Status
from waveproof.verify.proofs.framework import Proof, Refuted, Session
from waveproof.verify.proofs.symbolic import Integer, Path, explore

_WIDTH = 32
_OTHER_READS = [Read(kind) for kind in Kind if kind != Kind.REGISTER]


def _number(name: str, bits: int = 20) -> Term:
    return T.zext(T.var(name, bits), _WIDTH)


def _term(value: Integer | int) -> Term:
    return value.term if isinstance(value, Integer) else T.const(value, _WIDTH)


def _require(session: Session, what: str, claim: Term, facts: Sequence[Term]) -> None:
    if (values := session.counterexample(claim, facts)) is not None:
        raise Refuted(f"{what}, where {values}")


def _port_step(session: Session) -> None:
    """The invariant: a port holds the address of each accepted read of it, or is free if none."""
    held = [T.var(f"port{n}", _WIDTH) for n in range(CYCLES * CHANNELS)]
    address, earlier = _number("address"), _number("earlier")
    places = list(itertools.product(range(CYCLES), range(CHANNELS)))

    def step(cycle: int, channel: int, path: Path) -> tuple[bool, list[Term]]:
        state = [Integer(term, path) for term in held]
        accepted = ports.claim_port(state, cycle, channel, Integer(address, path))  # type: ignore[arg-type]
        return accepted, list(map(_term, state))

    for own, place in enumerate(places):
        for (accepted, after), facts in explore(partial(step, *place)):
            if not accepted:
                clash = T.and_(T.ne(held[own], ports.FREE), T.ne(held[own], address))
                _require(session, "a read that clashes with none is refused", clash, facts)
                continue
            kept = [T.eq(after[n], address if n == own else held[n]) for n in range(len(held))]
            _require(session, "the invariant is lost", reduce(T.and_, kept), facts)
            with_earlier = (*facts, T.eq(held[own], earlier))
            _require(session, "two registers share a port", T.eq(earlier, address), with_earlier)


def _constant_step(limits: ConstantPorts, session: Session) -> None:
    """The invariant: the ports are as the first read of each distinct part left them."""
    reads = [(_number(f"address{n}"), _number(f"channel{n}", 2)) for n in range(limits.ports + 1)]
    parts = [T.concat(a, T.binary("udiv", channel, limits.channels)) for a, channel in reads]

    def claims(count: int, path: Path) -> tuple[list[bool], list[Term], list[Term]]:
        state, answers, before = [ports.FREE] * limits.ports, [], []
        for address, channel in reads[: count + 1]:
            before = list(map(_term, state))
            numbers = Integer(address, path), Integer(channel, path)
            answers.append(ports.claim_constant(state, *numbers, limits.channels))  # type: ignore[arg-type]
        return answers, before, list(map(_term, state))

    for count in range(limits.ports + 1):
        distinct = [T.ne(a, b) for a, b in itertools.combinations(parts[:count], 2)]
        repeats = reduce(T.or_, (T.eq(parts[count], part) for part in parts[:count]), T.FALSE)
        for (answers, before, after), facts in explore(partial(claims, count)):
            is_legal = T.or_(repeats, T.const(count < limits.ports, 1))
            right = T.eq(is_legal, T.const(all(answers), 1))
            _require(session, "the check and the rule differ", right, (*facts, *distinct))
            same = reduce(T.and_, map(T.eq, before, after))
            _require(session, "a repeated read takes a port", same, (*facts, *distinct, repeats))


def _literal_step(session: Session) -> None:
    """The invariant: the words are the distinct literals that were accepted."""
    *held, bits = (T.var(f"literal{n}", _WIDTH) for n in range(MAX_LITERALS + 1))

    def claim(before: list[Term], path: Path) -> tuple[bool, list[Term]]:
        state = [Integer(word, path) for word in before]
        return ports.claim_literal(state, Integer(bits, path)), list(map(_term, state))  # type: ignore[arg-type]

    for count in range(MAX_LITERALS + 1):
        before = held[:count]
        repeats = reduce(T.or_, (T.eq(bits, word) for word in before), T.FALSE)
        is_legal = T.or_(repeats, T.const(count < MAX_LITERALS, 1))
        for (accepted, after), facts in explore(partial(claim, before)):
            right = T.eq(is_legal, T.const(accepted, 1))
            _require(session, "the check and the rule differ", right, facts)
            outcomes = {tuple(before): repeats, (*before, bits): T.not_(repeats)}
            _require(session, "the invariant is lost", outcomes.get(tuple(after), T.FALSE), facts)


def _instructions(reads: Sequence[Read], sizes: Sequence[int]) -> list[tuple[Read, ...]]:
    return [each for size in sizes for each in itertools.product(reads, repeat=size)]


def _operands(session: Session) -> None:
    """Every instruction, under every swizzle, after no read or one read in each cycle."""
    registers = [Read(Kind.REGISTER, address, channel) for address in (0, 1) for channel in (0, 1)]
    earlier = [((), 0), *(((registers[0],), swizzle) for swizzle in (0, 2, 4))]
    for reads in _instructions(registers + _OTHER_READS, (1, 2, 3)):
        for (first, first_swizzle), is_trans in itertools.product(earlier, (False, True)):
            shape = Shape((first, reads), is_trans)
            if len(ports.CYCLE_CHOICES[is_trans]) != len(shape.swizzles(1)):
                raise Refuted("the bundler has another number of swizzles than the chip")
            for swizzle, cycles in enumerate(ports.CYCLE_CHOICES[is_trans]):
                state = [ports.FREE] * (CYCLES * CHANNELS)
                ports.claim_operands(state, first, ports.CYCLE_CHOICES[0][first_swizzle], False)
                broken = broken_rules(shape, (first_swizzle, swizzle))
                if ports.claim_operands(state, reads, cycles, is_trans) == bool(broken):
                    raise Refuted(f"{shape} with swizzle {swizzle} breaks {broken or 'no rule'}")


def _search(session: Session) -> None:
    """Every two instructions that read up to four registers of one channel."""
    registers = [Read(Kind.REGISTER, address) for address in range(4)]
    firsts = _instructions([*registers[:3], Read(Kind.QUEUE)], (2, 3))
    seconds = _instructions([*registers, Read(Kind.IMMEDIATE)], (2, 3))
    for *instructions, has_trans in itertools.product(firsts, seconds, (False, True)):
        addresses = [r.address for reads in instructions for r in reads if r.kind == Kind.REGISTER]
        if list(dict.fromkeys(addresses)) != sorted(set(addresses)):
            continue  # it is another group with its registers renamed
        shape = Shape(tuple(instructions), has_trans)
        choices = itertools.product(*(range(len(shape.swizzles(n))) for n in range(2)))
        found = ports.choose_swizzles(shape)
        if found is not None and broken_rules(shape, found):
            raise Refuted(f"{shape} is illegal with the swizzles {found}")
        if found is None and not all(broken_rules(shape, choice) for choice in choices):
            raise Refuted(f"{shape} has legal swizzles that the search misses")


def _full_group(seed: int) -> Shape:
    """Few registers and channels, so that about half of these have no legal swizzles."""
    rng = random.Random(seed)
    kinds = [Kind.REGISTER] * 12 + list(Kind)

    def read() -> Read:
        return Read(rng.choice(kinds), rng.randrange(3), rng.randrange(3))

    slots = rng.choice((4, 5))
    instructions = tuple(tuple(read() for _ in range(rng.randint(2, 3))) for _ in range(slots))
    return Shape(instructions, slots == 5)


def _search_of_full_groups(session: Session) -> None:
    count = 20_000 if session.exhaustive else 400
    session.admit(f"a seeded sample of {count} groups")
    shapes = map(_full_group, range(count))
    verdict = cross_check("", {shape: ports.choose_swizzles(shape) for shape in shapes})
    for finding in verdict.findings:
        raise (Refuted if finding.status == Status.REFUTED else Undecided)(finding.message)


def proofs() -> Iterator[Proof]:
    yield Proof("swizzle/port", _port_step, ports.claim_port)
    yield Proof("swizzle/operands", _operands, ports.claim_operands, "exhaustive")
    yield Proof("swizzle/search_of_two", _search, ports.choose_swizzles, "exhaustive")
    yield Proof("swizzle/search_of_full_groups", _search_of_full_groups, ports.choose_swizzles)
    yield Proof("constants/literals", _literal_step, ports.claim_literal)
    variants = {"pairs": group_rules.PAIRED_CONSTANTS, "r600": group_rules.R600_CONSTANTS}
    for name, limits in variants.items():
        yield Proof(f"constants/{name}", partial(_constant_step, limits), ports.claim_constant)
