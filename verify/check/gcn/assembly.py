"""The meaning of inline assembly that only computes: its results as terms over its operands.

The text is run on registers of its own, in which no two operands overlap and all else is junk. The
machine's code is then held against those terms like any other, so no list of clobbers is trusted.
Only the plainest syntax is read. Whatever else the assembler takes leaves the kernel `unknown`.
"""

import re
from collections.abc import Callable
from typing import NamedTuple, final

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.encoding.operands import Slot, float_bits
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.instruction import VCC, Constant, Instruction, Register
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.ir import inputs
from waveproof.specs.ir.assembly import (
    IMMEDIATE,
    REFERENCE,
    AssemblyOperand,
    named_register,
    outputs_and_inputs,
)
from waveproof.specs.ir.program import Intrinsic, Kernel
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones, signed
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.execute import execute
from waveproof.verify.check.gcn.registers import Registers
from waveproof.verify.check.refinement.failure import Unprovable
from waveproof.verify.check.refinement.memory import cite
from waveproof.verify.check.refinement.roots import Roots

_COMMENT = re.compile(r"(;|//).*")
_NAME = re.compile(r"\b[sv](?:\d+\b|\[\d+:\d+\])")
_INTEGER = re.compile(r"-?(0x[0-9a-fA-F]+|[1-9]\d*|0)")
_FLOAT = re.compile(r"-?\d{1,9}\.\d+")
_INLINE = range(-16, 65)  # these mean the same at every width
_GENERAL = {"s": 100, "v": 256}


class Definition(NamedTuple):
    """One word of a result of `statement` is `term`."""

    statement: Intrinsic
    term: Term


def definitions(
    kernel: Kernel, code: Code, roots: Roots, value: Callable[[Term], Term]
) -> dict[Term, Definition]:
    """For each word of a result of inline assembly, over the `value` of each operand."""
    found: dict[Term, Definition] = {}
    for statement in kernel.statements:
        if isinstance(statement, Intrinsic) and statement.name == "asm":
            try:
                words = _Run(statement, code, roots).results(value)
            except (Unsupported, Unprovable) as error:
                cause = error.message if isinstance(error, Unprovable) else error
                message = f"the inline assembly {cite(statement)} has no meaning here: {cause}"
                raise Unprovable("unmodelled", message) from None
            found |= {word: Definition(statement, term) for word, term in words.items()}
    return found


def _words(terms: tuple[Term, ...], register: Register) -> list[Holds]:
    if any(term.width == 1 for term in terms):
        raise Unsupported("an operand is a truth value")
    words = [
        T.extract(term, low, min(32, term.width - low))
        for term in terms
        for low in range(0, term.width, 32)
    ]
    return [Holds(Location(register.file, register.first + n), w) for n, w in enumerate(words)]


def _fits(value: int, slot: Slot) -> bool:
    return value in _INLINE or (slot.bits == 32 and -(1 << 31) <= value <= ones(32))


class _OwnRegisters(Registers):
    def pc(self, address: int) -> Term:
        """The text may lie anywhere."""
        return self.junk(64)


@final
class _Run:
    """One statement's text, run on registers of its own."""

    def __init__(self, statement: Intrinsic, code: Code, roots: Roots) -> None:
        self._roots, self._target = roots, code.target
        self._registers = _OwnRegisters(code, roots)
        self._text = _COMMENT.sub("", statement.text)
        self._outputs, self._inputs = outputs_and_inputs(statement)
        self._taken: set[tuple[str, int]] = set()
        for name in _NAME.findall(f"{self._text} {statement.constraints}"):
            self._take(self._named(name))
        self._places: list[Register | int] = []
        for operand in (*self._outputs, *self._inputs):
            self._places.append(self._place(operand))

    def results(self, value: Callable[[Term], Term]) -> dict[Term, Term]:
        registers, roots = self._registers, self._roots
        given = roots.of(inputs.LANE_ID)
        for operand, place in zip(self._inputs, self._places[len(self._outputs) :], strict=True):
            terms = tuple(map(value, operand.terms))
            given |= roots.of_all(terms)
            for each in _words(terms, place) if isinstance(place, Register) else ():
                registers.assume(each)
        for line in filter(str.strip, self._text.splitlines()):
            self._run(self._parse(line.strip()))
        found: dict[Term, Term] = {}
        for operand, place in zip(self._outputs, self._places, strict=False):
            assert isinstance(place, Register)
            found |= {each.term: registers.held(each) for each in _words(operand.terms, place)}
        if roots.of_all(found.values()) & ~given:
            raise Unsupported("a result depends on a register that is no operand")
        return found

    def _run(self, inst: Instruction) -> None:
        action = execute(self._registers, inst, None, active=True)
        is_general = all(at.kind == "v" or at.number <= VCC + 1 for at, _ in action.writes)
        # A wait for a counter orders accesses, which no term can say.
        only_pauses = opcodes.traits_of(inst.name) & (Trait.PAUSE | Trait.WAIT) == Trait.PAUSE
        computes = bool(action.writes) or only_pauses
        if action.special or action.transfers or not (computes and is_general):
            raise Unsupported(f"{inst.name} does more than compute within a lane")

    def _named(self, name: str) -> Register:
        file, first, count = named_register(name) or ("", 0, 0)
        if count < 1 or first + count > _GENERAL.get(file, 0):
            raise Unsupported(f"'{name}' is not understood")
        return Register(file, first, count)

    def _take(self, register: Register) -> Register:
        self._taken.update((register.file, register.first + n) for n in range(register.size))
        return register

    def _place(self, operand: AssemblyOperand) -> Register | int:
        constraint, size, first = operand.constraint, operand.size, operand.terms[0]
        if constraint in IMMEDIATE and first.op == "const" and first.width > 1:
            return signed(first.value, first.width)
        place: Register | int | None = None
        if constraint.isdigit() and int(constraint) < min(len(self._outputs), len(self._places)):
            place = self._places[int(constraint)]
        elif constraint[:1] == "{":
            place = self._named(constraint[1:-1])
        elif constraint in _GENERAL:
            for start in range(0, _GENERAL[constraint] - size, 4):
                if self._taken.isdisjoint((constraint, start + n) for n in range(size)):
                    return self._take(Register(constraint, start, size))
        if not isinstance(place, Register) or place.size != size:
            raise Unsupported(f"the constraint '{constraint}' is not understood")
        return place

    def _parse(self, line: str) -> Instruction:
        mnemonic, *rest = line.split(None, 1)
        spelled = mnemonic.removesuffix("_e32").removesuffix("_e64")
        name = opcodes.spellings(self._target.chip.isa).get(spelled, "")
        opcode = opcodes.lookup(name, self._target)
        texts = [text.strip() for each in rest for text in each.split(",")]
        if opcode is None or len(texts) != len(opcode.operands):
            raise Unsupported(f"'{line}' is not understood")
        operands = tuple(map(self._operand, texts, opcode.operands))
        return Instruction(name, operands, opcode.plain_modifiers)

    def _operand(self, text: str, slot: Slot) -> Register | Constant | int:
        value: Register | int
        if (reference := REFERENCE.fullmatch(text)) and reference[1]:
            if int(reference[1]) >= len(self._places):
                raise Unsupported(f"there is no operand {text}")
            value = self._places[int(reference[1])]
        elif _INTEGER.fullmatch(text):
            value = int(text, 0)
        elif _FLOAT.fullmatch(text) and slot.type == "f32":
            value = float_bits(float(text), slot.type)
        elif text == ("vcc" if self._target.mask_size == 2 else "vcc_lo"):
            value = Register("s", VCC, self._target.mask_size)
        else:
            value = self._named(text)
        if isinstance(value, Register):
            if value.file in slot.accepts and value.size == slot.size:
                return value
        elif slot.accepts == "i":
            return value
        elif "c" in slot.accepts and not slot.packed and _fits(value, slot):
            return Constant(value & ones(slot.bits))
        raise Unsupported(f"'{text}' is not understood in its place")
