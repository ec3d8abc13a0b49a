import itertools
import random

import pytest

from support.r600_kernels import CHIPS, compile_and_compare, kernel
from waveproof.backend.r600 import rules
from waveproof.backend.r600.schedule import group, ports, scheduler
from waveproof.specs.r600.group_rules import R600_CONSTANTS, Kind, Read, Shape, broken_rules
from waveproof.specs.r600.opcodes import Unit
from waveproof.specs.r600.schedules import Answer, Position, Task
from waveproof.verify.check.r600.decisions import cross_check, is_impossible
from waveproof.verify.proofs.framework import Refuted, Session
from waveproof.verify.proofs.r600 import ports as r600_ports
from waveproof.verify.proofs.r600 import rules as r600_rules
from waveproof.verify.search import r600_schedules


def registers(*numbers, channel=0):
    return tuple(Read(Kind.REGISTER, number, channel) for number in numbers)


def random_shape(rng):
    kinds = [Kind.REGISTER] * 9 + [Kind.CONSTANT, Kind.IMMEDIATE, Kind.FORWARDED]
    instructions = tuple(
        tuple(
            Read(rng.choice(kinds), rng.randrange(3), rng.randrange(3))
            for _ in range(rng.randint(1, 3))
        )
        for _ in range(rng.randint(3, 5))
    )
    return Shape(instructions, len(instructions) == 5 or rng.random() < 0.5)


def test_the_search_finds_swizzles_whenever_there_are_any():
    rng = random.Random(1)
    decisions = {shape: ports.choose_swizzles(shape) for shape in map(random_shape, [rng] * 400)}
    verdict = cross_check("k", decisions)
    assert verdict.status == "proved"
    assert min(verdict.counts.values()) > 20


def test_the_solver_and_plain_enumeration_agree_on_the_rules():
    rng = random.Random(2)
    shapes = [shape for shape in map(random_shape, [rng] * 200) if len(shape.instructions) == 3]
    for shape in shapes:
        choices = itertools.product(*(range(len(shape.swizzles(n))) for n in range(3)))
        assert is_impossible(shape) == all(broken_rules(shape, choice) for choice in choices)
    assert {is_impossible(shape) for shape in shapes} == {False, True}


def test_the_cross_check_catches_both_kinds_of_wrong_decision():
    shape = Shape((registers(1, 2), registers(3)))
    for decision, words in (((0, 0), "accepted"), (None, "turned away")):
        verdict = cross_check("k", {shape: decision})
        assert verdict.status == "refuted"
        assert words in verdict.findings[0].message


def test_a_bundler_that_gives_up_early_is_refuted(monkeypatch):
    def first_fit(shape):
        swizzles = (0,) * len(shape.instructions)
        return None if broken_rules(shape, swizzles) else swizzles

    monkeypatch.setattr(group, "choose_swizzles", first_fit)
    body = """%v = load <16 x i32>, ptr addrspace(1) %src, align 4
    %r = call i32 @llvm.vector.reduce.xor.v16i32(<16 x i32> %v)
    %w = add <16 x i32> %v, splat (i32 7)
    %m = and <16 x i32> %w, %v
    store <16 x i32> %m, ptr addrspace(1) %in, align 4
    store i32 %r, ptr addrspace(1) %dst
    ret void"""
    with pytest.raises(Exception, match="turned away a group that has legal swizzles"):
        compile_and_compare(kernel(body), "cypress")


def test_only_a_repeated_first_operand_outside_slot_t_shares_a_port():
    others = (registers(2), registers(3))
    assert ports.choose_swizzles(Shape((*others, registers(1, 1))))
    assert not ports.choose_swizzles(
        Shape((*others, (*registers(1), Read(Kind.FORWARDED), *registers(1))))
    )
    assert broken_rules(Shape((registers(2), registers(1, 1)), True), (2, 0)) == ["gpr-port"]


def test_r600_has_four_scalar_constants_where_later_chips_have_two_pairs():
    def constants(*places):
        return Shape(tuple((Read(Kind.CONSTANT, *place),) * 2 for place in places))

    scattered = constants((0, 0), (1, 0), (2, 0), (3, 0))
    assert ports.choose_swizzles(scattered) is None
    assert ports.choose_swizzles(scattered, R600_CONSTANTS)
    assert ports.choose_swizzles(constants((0, 0), (0, 1), (5, 2), (5, 3)))


def _forgets_the_address(state, cycle, channel, address):
    return state[4 * cycle + channel] in (ports.FREE, address)


def _ignores_the_channel(state, address, channel, channels):
    return _CLAIM_CONSTANT(state, address, 0, channels)


_CLAIM_CONSTANT = ports.claim_constant
_TWO_CYCLES_SWAPPED = (
    [(0, 1, 2), (0, 2, 1), (2, 1, 0), (1, 0, 2), (2, 0, 1), (2, 1, 0)],
    ports.CYCLE_CHOICES[1],
)


@pytest.mark.parametrize(
    ("proof", "name", "edit"),
    [
        ("swizzle/port", "claim_port", _forgets_the_address),
        ("swizzle/operands", "claim_port", lambda *_: True),
        ("swizzle/search_of_two", "_is_crowded", lambda shape: len(shape.instructions[1]) == 3),
        ("constants/pairs", "claim_constant", _ignores_the_channel),
        ("constants/pairs", "FREE", 0),
        ("constants/literals", "LITERAL_WORDS", 5),
        ("constants/literals", "LITERAL_WORDS", 3),
        ("swizzle/operands", "CYCLE_CHOICES", _TWO_CYCLES_SWAPPED),
        ("swizzle/search_of_full_groups", "_is_crowded", lambda shape: shape.has_trans),
    ],
)
def test_an_edit_to_a_check_breaks_its_proof(proof, name, edit, monkeypatch):
    monkeypatch.setattr(ports, name, edit)
    (found,) = (each for each in r600_ports.proofs() if each.name == proof)
    with pytest.raises(Refuted):
        found.check(Session(proof))


@pytest.mark.parametrize(
    "rule",
    [
        rules.Rule("junk", "zext.value(x.narrow)", lambda x: x),
        rules.Rule("wide", "mul.32(x, y)", lambda x, y: rules.op("MUL_UINT24", x, y)),
        rules.Rule("nan", "fcmp(x.32, y)", lambda x, y: rules.op("SETGT_DX10", x, y)),
        rules.Rule("bit", "ult(x.32, y)", lambda x, y: rules.op("SUBB_UINT", x, y)),
    ],
    ids=lambda rule: rule.name,
)
def test_a_wrong_rule_is_refuted(rule):
    with pytest.raises(Refuted):
        r600_rules.prove_rule(rule, Session(rule.name))


def task(*reads, unit=Unit.ANY, producers=None):
    return Task(unit, (), None, reads, producers or (None,) * len(reads), (), ())


def test_the_solver_shortens_a_schedule_until_the_ports_stop_it():
    tasks = [task(*registers(n)) for n in range(4)]
    positions, is_shortest = r600_schedules.shorten(tasks, True, 4)
    assert is_shortest
    assert len({position.group for position in positions}) == 2
    assert r600_schedules.shorten(tasks, True, 2) == (None, True)


SMALL = kernel("""
  %a = mul i32 %x, %u
  %b = xor i32 %x, 77
  %c = add i32 %u, 5
  %d = mul i32 %b, %c
  %e = lshr i32 %a, 3
  %f = lshr i32 %d, 7
  %r = sub i32 %e, %f
  store i32 %r, ptr addrspace(1) %dst
  ret void""")


@pytest.mark.parametrize("mcpu", CHIPS)
def test_o3_shortens_a_poor_schedule_and_says_what_is_shortest(mcpu, monkeypatch):
    monkeypatch.setattr(scheduler._Room, "allows", lambda room, op: room.position[op] == room.front)
    plain, best = (compile_and_compare(SMALL, mcpu, optimize=level) for level in (2, 3))
    before, after = (built.verdict.kernels["k"].counts for built in (plain, best))
    assert after["ALU groups"] < before["ALU groups"]
    assert after["clauses proved shortest"] == best.assembly.count("is proved shortest") > 0
    assert "shortest" not in plain.assembly


def test_the_solver_can_be_switched_off():
    built = compile_and_compare(SMALL, "cypress", optimize=3, disable_passes=["shorten-clauses"])
    assert built.assembly == compile_and_compare(SMALL, "cypress").assembly


def test_an_illegal_answer_from_the_solver_is_not_used(monkeypatch):
    def one_slot(tasks, has_trans, groups):
        return Answer([Position(0, 0, False)] * len(tasks) if len(tasks) > 1 else None, False)

    monkeypatch.setattr(r600_schedules, "shorten", one_slot)
    compile_and_compare(SMALL, "cypress", optimize=3)
