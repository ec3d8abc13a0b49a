"""`select/`: each GCN selection rule computes its pattern, on each chip that has it.

The rule's code is run through the meaning of the instructions, from registers that hold the
pattern's variables, with arbitrary bits above the narrow ones.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from waveproof.backend.gcn.rules import index, narrow
from waveproof.backend.gcn.rules.rule import Rule, RuleStep, Unit
from waveproof.backend.gcn.select import halves, signs
from waveproof.specs.gcn.encoding.operands import Slot
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import VCC, Constant, Instruction, Operand, Register
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, fold, intern, postorder
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import FLUSH, FLUSH_RESULT, OPERATIONS
from waveproof.specs.terms.words import whole_words
from waveproof.specs.witness import Location
from waveproof.verify.proofs.equality import prove_case
from waveproof.verify.proofs.framework import Proof, Refuted, Session
from waveproof.verify.proofs.instances import Case, fits, fits_signed, has_mode
from waveproof.verify.proofs.lane import SCC, TARGETS, SymbolicLane

_FAMILY_RULES = 150


def _in_mode(pattern: Term, lane: SymbolicLane) -> Term:
    """The pattern as it appears in a kernel that has the lane's float mode."""
    memo: dict[Term, Term] = {}

    def step(node: Term) -> Term:
        args = [memo[arg] for arg in node.args]
        if not has_mode(node.op):
            return T.rebuild(node, args)
        mode = FLUSH * lane.flushes(args[0].width)
        mode |= FLUSH_RESULT * (node.op == "fconvert" and lane.flushes(node.width))
        return T.make(node.op, node.width, args, node.value | mode)

    return fold(pattern, memo, step)


class Selection:
    """One rule's code, on one lane."""

    def __init__(self, rule: Rule, unit: Unit, lane: SymbolicLane) -> None:
        self.lane, self.unit = lane, unit
        self.file = "v" if unit is Unit.VECTOR else "s"
        self.values = {x.name: x for x in postorder((rule.pattern,)) if x.op == "var"}
        self.values |= rule.where
        self.registers = {name: self.holding(name, term) for name, term in self.values.items()}
        width = rule.pattern.width
        size = lane.target.mask_size if width == 1 else whole_words(width) // 32
        self.registers["d"] = lane.new("s" if width == 1 else self.file, size)
        for step in rule.steps:
            self.step(step._replace(mnemonic=step.mnemonic.format(mask=lane.target.wave_size)))

    def holding(self, name: str, value: Term) -> Register:
        if value.width == 1:
            return self.lane.holding_truth(value, is_uniform=self.unit is not Unit.VECTOR)
        spare = whole_words(value.width) - value.width
        junk = [T.var(f"above({name})", spare)] if spare else []
        return self.lane.holding(self.file, T.concat(value, *junk))

    def operand(self, text: str, slot: Slot) -> Operand:
        name, _, word = text.partition(".")
        if name[0] in "-0123456789":
            return Constant(int(text, 0) & ones(slot.bits))
        if name not in self.registers or name == "_":
            self.registers[name] = self.lane.new("v" if "v" in slot.accepts else "s", slot.size)
        file, first, size = self.registers[name]
        if (1 if word else size) != slot.size:
            raise Refuted(f"{text} is not {slot.size} registers wide, as its instruction wants")
        return Register(file, first + int(word or 0), slot.size)

    def step(self, step: RuleStep) -> None:
        mnemonic, operands, modifiers = step
        if mnemonic in ("scc", "vcc"):
            place = SCC if mnemonic == "scc" else Location("mask", VCC)
            self.lane.contents[place] = self.values[operands[0]]
            return
        opcode = opcodes.lookup(mnemonic, self.lane.target)
        assert opcode is not None
        if len(operands) != len(opcode.operands):
            raise Refuted(f"{mnemonic} takes {len(opcode.operands)} operands")
        placed = tuple(map(self.operand, operands, opcode.operands))
        self.lane.execute(
            Instruction(mnemonic, placed, {**opcode.plain_modifiers, **modifiers}, step.form)
        )

    def outcome(self, expected: Term) -> tuple[Term, Term]:
        """What the result should be and what it is, in the form that its users read."""
        result = self.registers["d"]
        if self.unit is Unit.CONDITION:
            return expected, self.lane.read(SCC)
        if expected.width > 1:
            return expected, T.extract(self.lane.value(result), 0, expected.width)
        if self.unit is Unit.VECTOR:
            return expected, self.lane.read(Location("mask", result.first))
        return T.sext(expected, self.lane.target.wave_size), self.lane.value(result)


def premises(rule: Rule) -> tuple[Term, ...]:
    ranges = [(fits_signed if is_signed else fits)(x, bits) for x, bits, is_signed in rule.fits]
    return (*ranges, rule.guard) if rule.guard else tuple(ranges)


def _cases(rule: Rule, unit: Unit, targets: Iterable[Target]) -> dict[Case, Target]:
    has_floats = any(OPERATIONS[node.op].is_float for node in postorder((rule.pattern,)))
    modes = list(itertools.product((False, True), repeat=2)) if has_floats else [(False, False)]
    found: dict[Case, Target] = {}
    for target, (flush_f32, flush_others) in itertools.product(targets, modes):
        if index.exists_on(rule, target) and not (flush_f32 and rule.keeps_subnormals):
            lane = SymbolicLane(target, flush_f32, flush_others)
            sides = Selection(rule, unit, lane).outcome(_in_mode(rule.pattern, lane))
            found.setdefault(Case(*sides, premises(rule)), target)
    return found


def prove_rule(rule: Rule, unit: Unit, session: Session) -> None:
    cases = _cases(rule, unit, TARGETS)
    if not cases:
        raise Refuted(f"it never applies: no chip has all of `{rule.code}`")
    assuming = next(iter(cases)).assuming
    if assuming and session.counterexample(T.FALSE, assuming, exact=True) is None:
        raise Refuted("it never applies: nothing meets its guard")
    for case, target in cases.items():
        try:
            prove_case(session, case)
        except Refuted as failure:
            where = f"{target.chip.name}, wave{target.wave_size}"
            raise Refuted(f"{rule.name} (`{rule.code}`) on {where}, with {failure}") from None


def _fields(sources: Iterable[int]) -> Iterator[tuple[int, int, int]]:
    """Each range of fewer than 32 bits that lies within one word of a source."""
    for source in sources:
        for low, end in itertools.combinations(range(source + 1), 2):
            if end - low < 32 and low // 32 == (end - 1) // 32:
                yield source, low, end - low


# The rules for narrow values come from functions. These are the arguments that they can get.
_FAMILIES: dict[Callable[..., list[Rule]], Callable[[], Iterable[tuple[int, ...]]]] = {
    narrow.arithmetic: lambda: ((width,) for width in range(2, 32)),
    narrow.from_truth: lambda: ((width,) for width in range(2, 33)),
    narrow.field: lambda: (f for f in _fields((8, 16, 24, 32, 64, 96)) if f[2] < f[0]),
    narrow.extension: lambda: (
        (*field, width)
        for field in _fields((4, 8, 16, 24, 32, 64))
        for width in (16, 32)
        if 1 < field[2] < width
    ),
}


def _prove_family(family: Callable[..., list[Rule]], unit: Unit, session: Session) -> None:
    for arguments in session.some(list(_FAMILIES[family]()), _FAMILY_RULES, "widths and offsets"):
        for rule in family(unit, *arguments):
            prove_rule(rule, unit, session)


def _sign_changes(x: Term) -> Iterator[Term]:
    """Up to three changes of the sign bit, or of a bit that only looks like it."""
    sign = 1 << (x.width - 1)
    changes = list(itertools.product(("and", "or", "xor"), (sign, sign - 1, sign >> 1)))
    for count in range(1, 4):
        for chain in itertools.product(changes, repeat=count):
            term = x
            for op, mask in chain:
                term = intern(op, x.width, (term, T.const(mask, x.width)))
            yield term


def _prove_modifiers(width: int, session: Session) -> None:
    terms = list(_sign_changes(T.var("x", min(width, 32))))
    for term in session.some(terms, _FAMILY_RULES, "chains of sign changes"):
        term = T.concat(T.var("low", 32), term) if width == 64 else term
        for with_abs in (False, True):
            result, modifiers = signs.split_signs(term, with_abs)
            if "abs" in modifiers and not with_abs:
                raise Refuted(f"{term} gets an `abs` that its instruction has no room for")
            result = T.fabs(result) if "abs" in modifiers else result
            prove_case(session, Case(term, T.fneg(result) if "neg" in modifiers else result, ()))


def _prove_halves(session: Session) -> None:
    """On each `or` of two of these forms, among which are some that only look like halves."""
    sides = []
    for name in "xy":
        word, forms = T.var(name, 32), []
        sources = [word, T.lshr(word, 16), T.lshr(word, 8), T.sext(T.var(name, 16), 32)]
        sources += [T.zext(T.var(name, width), 32) for width in (8, 16, 24)]
        changes = [("shl", 16), ("shl", 8), ("lshr", 16), ("ashr", 16)]
        changes += [("and", mask) for mask in (0xFFFF, 0xFFFF0000, 0x1FFFF, 0xFF000000)]
        for source in sources:
            forms += [source, *(T.binary(op, source, constant) for op, constant in changes)]
        sides.append(forms)
    for term in itertools.starmap(T.or_, itertools.product(*sides)):
        if (joined := halves.as_halves(term, lambda _: True)) is not None:
            prove_case(session, Case(term, joined, ()))


def static_rules() -> Iterator[tuple[Unit, Rule]]:
    yield from ((unit, rule) for unit, table in index.TABLES.items() for rule in table)


def family_rules() -> Iterator[tuple[Unit, Rule]]:
    """Enough of the rules for narrow values to have each of their instructions."""
    for unit in (Unit.SCALAR, Unit.VECTOR):
        for family, arguments in _FAMILIES.items():
            for each in itertools.islice(arguments(), 0, None, 7):
                yield from ((unit, rule) for rule in family(unit, *each))


def proofs() -> Iterator[Proof]:
    for unit, rule in static_rules():
        yield Proof(f"select/{unit.value}/{rule.name}", partial(prove_rule, rule, unit), rule)
    for family, unit in itertools.product(_FAMILIES, Unit):
        if unit is not Unit.CONDITION or family is narrow.field:
            name = f"select/{unit.value}/narrow.{family.__name__}"
            yield Proof(name, partial(_prove_family, family, unit), family)
    for width in FORMATS:
        yield Proof(
            f"select/modifiers/{width}", partial(_prove_modifiers, width), signs.split_signs
        )
    yield Proof("select/halves", _prove_halves, halves.as_halves)
