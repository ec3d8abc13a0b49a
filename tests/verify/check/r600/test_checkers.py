"""Code that is changed after it was compiled must not stay proved, unless it is still right."""

import random
from dataclasses import replace
from functools import cache

import pytest

import waveproof
from support.r600_kernels import BUSY, CASES, CHIPS, expected, llc, outputs, proved
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.encoding.decode import decode
from waveproof.specs.r600.encoding.encode import encode
from waveproof.specs.r600.encoding.listing import program_lines
from waveproof.specs.r600.encoding.objects import read_object, write_object
from waveproof.specs.r600.opcodes import OPCODES
from waveproof.specs.terms import build as T
from waveproof.specs.witness import Holds, stored
from waveproof.verify.check import r600 as refinement
from waveproof.verify.check.r600 import legality
from waveproof.verify.check.verdict import both


@cache
def compiled(mcpu):
    return read_object(proved(BUSY, mcpu).binary), read_module(BUSY).kernels[0]


def judge(mcpu, change_witness=None, **changes):
    code, source = compiled(mcpu)
    code = replace(code, kernels={"k": replace(code.kernels["k"], **changes)})
    witness = stored.unpack(code.witness)["k"]
    if change_witness:
        change_witness(witness)
    return both(legality.check_kernel(code, "k"), refinement.check_kernel(source, code, witness))


def rules_of(verdict):
    return {finding.rule for finding in verdict.findings if finding.status != "proved"}


def alu(name, *sources, channel=0, register=0, **fields):
    operands = tuple(s if isinstance(s, P.Source) else P.Source(s) for s in sources)
    return P.Alu(OPCODES[name], operands, register, channel, name[:3] != "LDS", **fields)


KC0, KC1 = P.WINDOW_BASES
PV, PS = P.PREVIOUS_VECTOR, P.PREVIOUS_TRANS


@pytest.mark.parametrize(
    ("rule", "mcpu", "groups"),
    [
        (
            None,
            "cypress",
            [[alu("ADD", 1, 2), alu("MOV", 3, channel=1, swizzle=4)], [alu("MOV", PV)]],
        ),
        ("gpr-port", "cypress", [[alu("ADD", 1, 2), alu("MOV", 3, channel=1)]]),
        ("swizzle", "cypress", [[alu("SIN", 1, swizzle=4)]]),
        ("constant-port", "cypress", [[alu("CNDE", KC0, KC0 + 1, KC0 + 2)]]),
        ("constant-lock", "cypress", [[alu("MOV", KC1)]]),
        ("trans-constant", "cypress", [[alu("MOV", 1), alu("CNDE", 248, 249, 250, register=1)]]),
        ("trans-constant", "cypress", [[alu("MOV", 1), alu("CNDE", 248, 249, 1, register=1)]]),
        ("slot-order", "cypress", [[alu("MOV", 1, channel=1), alu("MOV", 1)]]),
        ("slot-order", "cayman", [[alu("MOV", 1), alu("MOV", 1, register=1)]]),
        ("slot-span", "cayman", [[alu("MULLO_INT", 1, 1, channel=c) for c in range(3)]]),
        ("opcode", "cypress", [[alu("MUL_INT24", 1, 1)]]),
        ("double-write", "cypress", [[alu("MOV", 1), alu("SIN", 1)]]),
        ("forwarding", "cypress", [[alu("MOV", 1)], [alu("MOV", PS)]]),
        ("forwarding", "cayman", [[alu("MOV", PV)]]),
        ("address", "cypress", [[alu("MOV", P.Source(1, relative=True))]]),
        ("lds-slot", "cypress", [[alu("LDS_WRITE", 1, 1, channel=1)]]),
        ("lds-queue", "cypress", [[alu("LDS_READ_RET", 1)]]),
        ("lds-queue", "cypress", [[alu("LDS_READ_RET", 1)], [alu("MOV", P.QUEUE_POP, swizzle=2)]]),
        ("once", "cypress", [[alu("PRED_SETE", 1, 1), alu("PRED_SETE", 1, 1, channel=1)]]),
        ("gpr-count", "cypress", [[alu("MOV", 4)]]),
    ],
)
def test_each_rule_of_a_group_is_named_and_the_simulator_refuses_it(rule, mcpu, groups):
    chip = compiled(mcpu)[0].chip
    clause = P.AluClause("ALU", [P.Group(each) for each in groups], (P.Lock(0, 0, 1), P.Lock()))
    end = P.Branch("CF_END") if mcpu == "cayman" else P.Branch("NOP", ends=True)
    binary = write_object(chip, [P.MachineKernel("k", encode([clause, end], chip), 4, 0, 16)])
    assert rules_of(waveproof.check(binary)) == ({rule} if rule else set())
    if rule:
        with pytest.raises(waveproof.Error, match=rule):
            waveproof.run(binary, "k", (1,), (1,), [])


@pytest.mark.parametrize("mcpu", CHIPS)
def test_too_little_of_a_resource_is_rejected(mcpu):
    kernel = compiled(mcpu)[0].kernels["k"]
    assert judge(mcpu).status == "proved"
    assert "stack" in rules_of(judge(mcpu, stack_entries=1))
    assert "gpr-count" in rules_of(judge(mcpu, registers=kernel.registers - 1))
    assert "layout" in rules_of(judge(mcpu, local_size=kernel.local_size - 4))


@pytest.mark.parametrize("mcpu", CHIPS)
def test_no_control_instruction_can_be_dropped_or_sent_elsewhere(mcpu):
    code = compiled(mcpu)[0]
    survivors = []
    for index, control in enumerate(decode(code.kernels["k"].code, code.chip)):
        if isinstance(control, P.Branch | P.Export):
            changes = [P.Branch("NOP")]
            if isinstance(control, P.Branch):
                changes.append(replace(control, target=control.target + 1))
            for change in changes:
                program = decode(code.kernels["k"].code, code.chip)
                program[index] = change
                if judge(mcpu, code=encode(program, code.chip)).status == "proved":
                    survivors.append((control.name, change.name))
    # A jump only saves time, and the last instruction's target is not used.
    assert set(survivors) <= {("JUMP", "NOP"), ("CF_END", "CF_END")}


@pytest.mark.parametrize("mcpu", CHIPS)
def test_a_flipped_bit_is_rejected_or_changes_nothing(mcpu):
    code, rng, right = compiled(mcpu)[0], random.Random(7), expected(BUSY)
    kernel, rejected = code.kernels["k"], 0
    data = code.text[: code.text.index(kernel.code)]
    for bit in rng.sample(range(8 * len(kernel.code)), 120):
        mutant = bytearray(kernel.code)
        mutant[bit // 8] ^= 1 << bit % 8
        if judge(mcpu, code=bytes(mutant)).status == "proved":
            binary = write_object(code.chip, [replace(kernel, code=bytes(mutant))], data)
            assert outputs(binary) == right, bit
        else:
            rejected += 1
    assert rejected > 60


def _claim_too_much(witness):
    cut = witness.cuts[0]
    witness.cuts[0] = cut._replace(holds=(Holds(cut.holds[0].location, T.const(1, 32)), *cut.holds))


def _mention_junk(witness):
    cut = witness.cuts[0]
    witness.cuts[0] = cut._replace(
        holds=(Holds(cut.holds[0].location, T.var("?0", 32)), *cut.holds)
    )


def _swap_covers(witness):
    first, *_, last = witness.covers
    witness.covers[first], witness.covers[last] = witness.covers[last], witness.covers[first]


def _shift_results(witness):
    hints = list(witness.results.values())
    witness.results = dict(zip(witness.results, hints[1:], strict=False))


@pytest.mark.parametrize(
    "change",
    [
        _claim_too_much,
        _mention_junk,
        _swap_covers,
        _shift_results,
        lambda witness: witness.cuts.pop(),
        lambda witness: witness.covers.clear(),
        lambda witness: witness.layout.update(dict.fromkeys(witness.layout, 0)),
    ],
)
def test_a_wrong_witness_only_costs_the_proof(change):
    assert judge("cypress", change).status == "unknown"


def test_other_constants_or_no_witness_are_not_proved():
    built = proved(BUSY, "cypress")
    assert waveproof.validate(BUSY, built.binary).status == "proved"
    assert rules_of(waveproof.validate(BUSY.replace("i32 11,", "i32 12,"), built.binary)) == {
        "layout"
    }
    assert (
        waveproof.validate(BUSY, waveproof.compile(BUSY, mcpu="cypress").binary).status != "proved"
    )


@pytest.mark.parametrize(
    ("case", "mcpu", "rule"),
    [
        ("cayman_clause_overflow", "cayman", "clause-size"),
        ("cypress_five_literals", "cypress", "forwarding"),
        ("relative_port", "cypress", "gpr-port"),
        ("relative_port", "cayman", "gpr-port"),
    ],
)
def test_the_rule_that_llc_breaks_is_named(case, mcpu, rule):
    verdict = waveproof.check(llc((CASES / f"{case}.ll").read_text(), mcpu))
    assert verdict.status == "refuted"
    assert rule in rules_of(verdict)


# llc 22 reads this table through the wrong buffer, and this array in the group that writes it.
PLAIN = BUSY.replace("load i32, ptr addrspace(4) %at", "add i32 %i, 5").replace(
    "store i32 %b, ptr addrspace(5) %cell", ""
)


@pytest.mark.parametrize("mcpu", CHIPS)
def test_llc_code_runs_and_decodes_to_its_own_listing_and_bytes(mcpu):
    binary = llc(PLAIN, mcpu)
    assert outputs(binary) == expected(PLAIN)
    code = read_object(binary)
    program = decode(code.kernels["k"].code, code.chip)
    clauses = min(c.groups[0].address for c in program if isinstance(c, P.AluClause))
    assert encode(program, code.chip).endswith(code.kernels["k"].code[clauses:])

    def plain(lines):
        return ["".join(line.replace(",", "").split()) for line in lines]

    theirs = plain(llc(PLAIN, mcpu, "asm").decode().splitlines())
    ours = plain(program_lines(decode(code.kernels["k"].code, code.chip), code.chip))
    assert len(ours) > 60
    assert [line for line in ours if line not in theirs and "e+" not in line] == []


def test_damaged_objects_are_refused_with_a_message():
    binary = proved(BUSY, "cypress").binary
    for damaged in (binary[:200], binary.replace(b".AMDGPU.config", b".AMDGPU.konfig")):
        with pytest.raises(waveproof.Error):
            waveproof.check(damaged)
    with pytest.raises(waveproof.Error, match="for cypress, not for cayman"):
        waveproof.check(binary, mcpu="cayman")
