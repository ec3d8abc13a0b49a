"""Damages proved binaries, and holds the checker's verdict on each against the simulator.

A mutant keeps its size and its addresses. For a larger campaign than the tests run:

    python tests/support/mutants.py COUNT [SEED] [llc | lanes]

With `llc` the code is LLVM's, and has no witness. With `lanes` the kernels reach across lanes.
The variable MUTANT_CHIPS may name other chips.
"""

import os
import random
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

import support
import waveproof
from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.gcn.abi import descriptor
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.instruction import EXEC, VCC, Constant, Instruction, Register
from waveproof.specs.gcn.meaning import HANDLERS
from waveproof.specs.llvm.prepare import prepare
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.objects.reader import read_code_object
from waveproof.specs.terms import build as T
from waveproof.specs.witness import stored
from waveproof.verify.check import legality
from waveproof.verify.check.gcn import check_kernel
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.check.verdict import Status, ruled
from waveproof.verify.search.gcn import Search
from waveproof.verify.search.limits import Limits
from waveproof.verify.sim import launch

OWN_KERNELS = sorted((support.CASES / "kernels").glob("*.ll"))
SOURCES = OWN_KERNELS + sorted((support.CASES).glob("*.ll"))
ACROSS_LANES = sorted((support.CASES / "lanes").glob("*.ll"))
CHIPS = os.environ.get("MUTANT_CHIPS", "gfx1100 gfx1100 gfx1030 gfx900").split()
LANES = 45  # two waves of 32, and in either size some lanes have no work-item
WORDS = 512

IR_EDITS = (
    *(("= add ", "= sub "), ("= and ", "= or "), ("= xor ", "= add "), ("= lshr ", "= ashr ")),
    *(("= sext ", "= zext "), (" ult ", " ule "), (" eq ", " ne "), (" ogt ", " ugt ")),
    (r", [1-9]$", ", 6"),
    (r"\[ 0,", "[ 1,"),
    (r"^  store .*", ""),
    (r"^  call void @llvm.amdgcn.s.barrier.*", ""),
    (r"label (%[\w.]+), label (%[\w.]+)", r"label \2, label \1"),
)


class Subject:
    """A proved binary, and what it computes."""

    def __init__(self, path, mcpu, build):
        self.text, self.mcpu, self.build = path.read_text(), mcpu, build
        self.kernel = read_module(self.text).kernels[0]
        self.binary = build(self.text, mcpu)
        self.locate("k")
        self.launches = list(launches(self.text))
        self.expected = outputs(self.code, self.launches)

    def locate(self, name):
        self.code = read_code_object(self.binary)
        self.loaded = self.code.kernels[name]
        self.target = self.loaded.target
        entry, end = self.loaded.entry, self.loaded.entry + self.loaded.size
        self.start = self.binary.index(self.code.image[entry : min(end, entry + 16)])
        self.instructions = []
        while entry < end:
            self.instructions.append(decode(self.code.image, entry, self.target))
            entry += self.instructions[-1].size

    def patched(self, inst, data):
        at = self.start + inst.address - self.loaded.entry
        if len(data) != inst.size:
            raise Error("the mutant has another size")
        return self.binary[:at] + data + self.binary[at + len(data) :]

    def rewritten(self, inst, **changes):
        return self.patched(inst, encode(replace(inst, **changes), self.target))


def launches(text):
    """A case states inputs on which its IR is defined. The other kernels take any."""
    if threads := re.search(r"; threads: (\d+)", text):
        words = [int(word, 16) for word in re.search(r"; in: (.*)", text)[1].split()]
        yield int(threads[1]), np.array(words + [0] * (WORDS - len(words)), np.uint32)
        return
    for seed, limit in enumerate((1 << 32, 12)):
        yield LANES, np.random.default_rng(seed).integers(0, limit, WORDS, np.uint32)


def outputs(code, launches):
    found = []
    for lanes, words in launches:
        for waves_apart in (False, True):
            buffers = [words.copy(), np.full(WORDS, 0xA5A5A5A5, np.uint32)]
            size = (lanes,)
            launch.run(code, "k", size, size, buffers, max_steps=5000, waves_apart=waves_apart)
            found.append(b"".join(buffer.tobytes() for buffer in buffers))
    return found


def other_operand(operand, rng):
    if isinstance(operand, int):
        return operand + rng.choice((-2, -1, 1, 2))
    if isinstance(operand, Constant):
        bits = rng.choice((0, 1, operand.bits + 1, operand.bits ^ 1 << rng.randrange(6)))
        return operand._replace(bits=bits)
    if operand is None:
        return Register("s", 2 * rng.randrange(4), 2)
    if operand.file == "s" and rng.random() < 0.3:
        return operand._replace(first=rng.choice((VCC, EXEC)))
    return operand._replace(first=rng.randrange(12) // operand.size * operand.size)


def change_operand(subject, rng):
    inst = rng.choice([each for each in subject.instructions if each.operands])
    operands = list(inst.operands)
    at = rng.randrange(len(operands))
    operands[at] = other_operand(operands[at], rng)
    return subject.rewritten(inst, operands=tuple(operands))


def swap_operands(subject, rng):
    inst = rng.choice([each for each in subject.instructions if len(each.operands) > 2])
    *rest, first, second = inst.operands
    return subject.rewritten(inst, operands=(*rest, second, first))


def change_modifier(subject, rng):
    inst = rng.choice(subject.instructions)
    name = rng.choice(("offset", "offset", "neg", "abs", "clamp", "glc", *inst.modifiers))
    value = inst.modifiers.get(name, 0) ^ rng.choice((1, 2, 4))
    return subject.rewritten(inst, modifiers=inst.modifiers | {name: value})


@cache
def siblings(name, target):
    def shape(opcode):
        return opcode and (opcode.format, [slot.bits for slot in opcode.operands])

    own = shape(opcodes.lookup(name, target))
    return [other for other in HANDLERS if shape(opcodes.lookup(other, target)) == own]


def change_opcode(subject, rng):
    inst = rng.choice(subject.instructions)
    return subject.rewritten(inst, name=rng.choice(siblings(inst.name, subject.target)))


def change_branch(subject, rng):
    inst = rng.choice([each for each in subject.instructions if "branch" in each.name])
    if rng.random() < 0.4:
        conditions = ("scc0", "scc1", "execz", "execnz", "vccz", "vccnz")
        names = ["s_branch", *(f"s_cbranch_{condition}" for condition in conditions)]
        return subject.rewritten(inst, name=rng.choice(names))
    distance = (rng.choice(subject.instructions).address - inst.address - 4) // 4
    return subject.rewritten(inst, operands=(distance,))


def dropped(subject, inst):
    return subject.patched(
        inst, encode(Instruction("s_nop", (0,)), subject.target) * (inst.size // 4)
    )


def drop_instruction(subject, rng):
    return dropped(subject, rng.choice(subject.instructions))


def drop_wait(subject, rng):
    names = ("s_wait", "s_barrier", "buffer_gl", "global_inv", "global_wb")
    return dropped(
        subject, rng.choice([i for i in subject.instructions if i.name.startswith(names)])
    )


def swap_instructions(subject, rng):
    at = rng.randrange(len(subject.instructions) - 1)
    first, second = subject.instructions[at : at + 2]
    both = replace(first, size=first.size + second.size)
    return subject.patched(both, encode(second, subject.target) + encode(first, subject.target))


def flip_bit(subject, rng):
    inst = rng.choice(subject.instructions)
    word = int.from_bytes(subject.code.image[inst.address : inst.address + inst.size], "little")
    word ^= 1 << rng.randrange(8 * inst.size)
    return subject.patched(inst, word.to_bytes(inst.size, "little"))


def change_descriptor(subject, rng):
    fields = subject.loaded.descriptor
    old = descriptor.pack_descriptor(fields, subject.target)
    name = rng.choice(sorted(fields))
    value = rng.choice((fields[name] ^ 1, fields[name] // 2, 0))
    new = descriptor.pack_descriptor(fields | {name: value}, subject.target)
    # The distance to the entry lies between the two halves that hold fields.
    at = re.search(
        re.escape(old[:16]) + b".{8}" + re.escape(old[24:]), subject.binary, re.S
    ).start()
    binary = bytearray(subject.binary)
    binary[at : at + 16], binary[at + 24 : at + 64] = new[:16], new[24:]
    return bytes(binary)


def compile_other_program(subject, rng):
    """Code for slightly different IR, with a witness that fits that code."""
    pattern, replacement = rng.choice(IR_EDITS)
    found = rng.choice(list(re.finditer(pattern, subject.text, re.M)))
    text = subject.text[: found.start()] + found.expand(replacement) + subject.text[found.end() :]
    return subject.build(text, subject.mcpu)


MUTATIONS = (
    *(change_operand, change_operand, swap_operands, change_modifier, change_opcode, flip_bit),
    *(change_branch, drop_instruction, drop_wait, swap_instructions, change_descriptor),
    compile_other_program,
)


def damage_witness(witness, rng):
    """A witness that says less, or something false, may hide what was done to the code."""
    cuts, kind = witness.cuts, rng.randrange(6)
    at = rng.randrange(len(cuts)) if cuts else None
    if kind == 0 or at is None:
        witness.results = {k: v for k, v in witness.results.items() if rng.random() < 0.7}
    elif kind == 1:
        del cuts[at]
    elif kind == 2:
        cuts[at] = cuts[at]._replace(holds=tuple(h for h in cuts[at].holds if rng.random() < 0.8))
    elif kind == 3:
        cuts[at] = cuts[at]._replace(block=rng.choice(cuts).block)
    elif kind == 4:
        absurd = tuple(h._replace(term=T.const(0, h.term.width)) for h in cuts[at].holds[:2])
        cuts[at] = cuts[at]._replace(holds=cuts[at].holds + absurd)
    else:
        places = list(witness.covers)
        shuffled = rng.sample(places, len(places))
        witness.covers = dict(zip(shuffled, witness.covers.values(), strict=True))


class Outcome(NamedTuple):
    """`behaviour` is `misbehaves`, `harmless`, or `not run` if the simulator has no answer."""

    description: str
    behaviour: str
    proved: bool


def verdicts(subject, code, rng):
    yield ruled(legality.check_kernel(code, "k"), strict=True)
    if code.witness is None:
        goal = Goal(prepare(subject.text, (), "", "k")[0], "k", code)
        yield goal.verdict(lambda goal: Search(goal, Limits(budget=30), []).run())
        return
    witness = stored.unpack(code.witness)["k"]
    if rng.random() < 0.25:
        damage_witness(witness, rng)
    yield check_kernel(subject.kernel, code, witness)


def judge(subject, binary, rng):
    code = read_code_object(binary)
    proved = all(verdict.status == Status.PROVED for verdict in verdicts(subject, code, rng))
    try:
        is_same = outputs(code, subject.launches) == subject.expected
    except Unsupported:
        return "not run", proved
    except Error:
        is_same = False
    return "harmless" if is_same else "misbehaves", proved


def build_with_witness(text, mcpu):
    return waveproof.compile(text, mcpu=mcpu, verify=True).binary


def build_with_llc(text, mcpu, level="-O2", filetype="obj"):
    triple = "amdgcn-amd-amdhsa" if mcpu.startswith("gfx") else "r600"
    command = ["llc-22", f"-mtriple={triple}", f"-mcpu={mcpu}", level, f"-filetype={filetype}"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    if done.returncode:
        raise Error(done.stderr.decode())
    return done.stdout


def campaign(count, seed, build=build_with_witness, sources=SOURCES):
    rng = random.Random(seed)
    subjects = cache(Subject)
    weights = [1 if path.parent.name == "cases" else 4 for path in sources]
    while count:
        (path,), mcpu = rng.choices(sources, weights), rng.choice(CHIPS)
        subject, mutation = subjects(path, mcpu, build), rng.choice(MUTATIONS)
        try:
            binary = mutation(subject, rng)
            read_code_object(binary)
        except (Error, IndexError):
            continue  # it cannot be encoded or loaded, or the kernel has no such instruction
        if binary != subject.binary:
            count -= 1
            description = f"{mutation.__name__} of {path.name} on {mcpu}, {count} from the end"
            yield Outcome(description, *judge(subject, binary, rng))


if __name__ == "__main__":
    tally = Counter()
    kinds = {"llc": (build_with_llc, OWN_KERNELS), "lanes": (build_with_witness, ACROSS_LANES)}
    options = kinds[sys.argv[3]] if sys.argv[3:] else ()
    for outcome in campaign(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0, *options):
        tally[outcome.behaviour, "proved" if outcome.proved else "rejected"] += 1
        if outcome.proved and outcome.behaviour != "harmless":
            print("WRONGLY PROVED:", outcome.description)
    for (behaviour, verdict), number in sorted(tally.items()):
        print(f"{behaviour}, {verdict}: {number}")
    sys.exit(("misbehaves", "proved") in tally)
