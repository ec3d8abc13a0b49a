"""`banks/sources/`: wherever an instruction's sources are, its code is legal and means the same."""

import itertools
from collections.abc import Iterator
from functools import cache, partial

from waveproof.backend.gcn.mir import machine
from waveproof.backend.gcn.rules import index
from waveproof.backend.gcn.rules.rule import Rule, Unit
from waveproof.backend.gcn.select.builder import Builder, Value
from waveproof.specs.errors import Error
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.encoding.operands import Slot
from waveproof.specs.gcn.encoding.syntax import show
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Constant, Instruction, Operand, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.witness import Location
from waveproof.verify.proofs.equality import prove_case
from waveproof.verify.proofs.framework import Proof, Refuted, Session
from waveproof.verify.proofs.instances import Case
from waveproof.verify.proofs.lane import TARGETS, SymbolicLane
from waveproof.verify.proofs.selection import family_rules, static_rules

_COMBINATIONS = 120
_MAY_BE_SWAPPED = ("v_add_f", "v_mul_f", "v_min_f", "v_max_f")  # so their signs must follow


def _mnemonics(rule: Rule, target: Target) -> list[str]:
    names = (step.mnemonic.format(mask=target.wave_size) for step in rule.steps)
    return [name for name in names if opcodes.lookup(name, target)]


def _kinds(slot: Slot, unit: str) -> tuple[str, ...]:
    """Where a source can be. `shared` and `literal` are the same for each source that has them."""
    if slot.is_mask:
        return ("mask",)
    scalars = ("sgpr", "shared", "inline", "literal", "other literal")
    return (*scalars, "vgpr", *["mixed"] * (slot.size > 1)) if unit == "valu" else scalars


def _physical(operand: Operand) -> Operand:
    if isinstance(operand, Register) and operand.first >= machine.VIRTUAL:
        return operand._replace(first=operand.first - machine.VIRTUAL)
    return operand


def real_instruction(instruction: Instruction) -> Instruction:
    """With each unit as the register of its number, and a copy as a move."""
    name, operands = instruction.name, tuple(map(_physical, instruction.operands))
    if name == machine.COPY and isinstance(operands[0], Register):
        name = f"{operands[0].file}_mov_b32"  # which cannot be encoded from a VGPR to an SGPR
    return Instruction(name, operands, instruction.modifiers, instruction.form)


class _Trial:
    """One instruction, built from sources in the given places."""

    def __init__(self, name: str, target: Target, kinds: tuple[str, ...], negated: int) -> None:
        opcode = opcodes.lookup(name, target)
        assert opcode is not None
        self.name, self.lane = name, SymbolicLane(target)
        self.function = machine.Function("trial", target)
        block = machine.MachineBlock("trial")
        builder = Builder(self.function, block)
        self._shared = self.function.new("s", 2)
        self.results = [builder.temporary(slot) for slot in opcode.operands[: opcode.destinations]]
        self.slots = opcode.operands[opcode.destinations :]
        self.sources = list(map(self._source, kinds, self.slots, itertools.count()))
        self.modifiers = {"neg": negated} if negated else {}
        op = builder.alu(name, self.results, self.sources, dict(self.modifiers))
        self.modifiers |= opcode.plain_modifiers
        self.code = [real_instruction(each.instruction) for each in (*block.all_ops(), op)]

    def _source(self, kind: str, slot: Slot, position: int) -> Value:
        new, size = self.function.new, slot.size
        match kind:
            case "inline":
                return (Constant(7), Constant(0))[:size]
            case "literal":
                return (Constant(0), Constant(0x40091234))[-size:]
            case "other literal":
                return (Constant(0x1000 + position), Constant(0))[:size]
            case "shared":
                return machine.words(self._shared)[:size]
            case "mixed":
                return new("v"), new("s")
        return machine.words(new("v" if kind == "vgpr" else "s", size))

    def intended(self) -> dict[Location, Term]:
        """What the instruction gives when each source is in registers of its own."""
        lane = SymbolicLane(self.lane.target, _next=40)
        operands = list(map(_physical, self.results))
        for value, slot in zip(self.sources, self.slots, strict=True):
            parts = [_physical(word) for word in value]
            if slot.is_mask and isinstance(parts[0], Register):
                operands.append(parts[0]._replace(size=slot.size))
                continue
            terms = [
                lane.value(part) if isinstance(part, Register) else T.const(part.bits, 32)
                for part in parts
                if isinstance(part, Register | Constant)
            ]
            operands.append(lane.holding("v" if "v" in slot.accepts else "s", T.concat(*terms)))
        before = dict(lane.contents)
        lane.execute(Instruction(self.name, tuple(operands), self.modifiers))
        # A scalar instruction is judged by its words, of which a mask is only another view.
        written = [place for place in lane.contents if place not in before]
        return {p: lane.read(p) for p in written if p.kind != "mask" or self.name[0] == "v"}


def _trials(name: str) -> list[tuple[Target, tuple[str, ...], int]]:
    found = []
    for target in TARGETS:
        if (opcode := opcodes.lookup(name, target)) is not None:
            slots = opcode.operands[opcode.destinations :]
            negations = range(4 if name.startswith(_MAY_BE_SWAPPED) else 1)
            places = itertools.product(*(_kinds(slot, opcode.unit) for slot in slots))
            found += [(target, *rest) for rest in itertools.product(places, negations)]
    return found


def prove_sources(name: str, session: Session) -> None:
    proved: set[Case] = set()
    for target, kinds, negated in session.some(_trials(name), _COMBINATIONS, "placings"):
        trial = _Trial(name, target, kinds, negated)
        try:
            for instruction in trial.code:
                encode(instruction, target)
                trial.lane.execute(instruction)
            for place, expected in trial.intended().items():
                case = Case(expected, trial.lane.read(place), ())
                if case not in proved:
                    prove_case(session, case)
                    proved.add(case)
        except (Error, Refuted) as failure:
            code = "; ".join(show(each, target) for each in trial.code)
            where = f"{target.chip.name}, wave{target.wave_size}"
            raise Refuted(f"sources in {', '.join(kinds)} on {where}\n{code}\n{failure}") from None


def _prove_units(session: Session) -> None:
    """Only a lane mask may take scalar instructions in a vector rule, and no rule the reverse."""
    for (unit, rule), target in itertools.product((*static_rules(), *family_rules()), TARGETS):
        on_masks = all(node.width == 1 for node in postorder((rule.pattern,)))
        for name in _mnemonics(rule, target):
            if has_trait(name, Trait.SCALAR) == (unit is Unit.VECTOR and not on_masks):
                raise Refuted(f"the {unit.value} rule {rule.name} uses {name}")
        if unit is Unit.VECTOR and any(step.mnemonic == "scc" for step in rule.steps):
            raise Refuted(f"the vector rule {rule.name} puts a divergent truth value in SCC")


@cache
def _instructions() -> list[str]:
    rules = [rule for _, rule in (*static_rules(), *family_rules())]
    names = {name.format(mask=size) for r in rules for name, *_ in r.steps for size in (32, 64)}
    return sorted(names - {"scc", "vcc"})


def proofs() -> Iterator[Proof]:
    for name in _instructions():
        yield Proof(
            f"banks/sources/{name}", partial(prove_sources, name), Builder.alu, "exhaustive"
        )
    yield Proof("banks/units", _prove_units, index.rules_for, "exhaustive")
