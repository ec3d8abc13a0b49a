"""Selection: for each term that is asked for, the code of the first rule that matches."""

from functools import partial

from waveproof.backend.gcn.banks import table
from waveproof.backend.gcn.mir.machine import Op, copy, part, words
from waveproof.backend.gcn.rules.index import rules_for
from waveproof.backend.gcn.rules.rule import Rule, Unit
from waveproof.backend.gcn.rules.steps import Step, StepOperand, steps_on
from waveproof.backend.gcn.select.builder import Value
from waveproof.backend.gcn.select.conversions import ConversionSelector
from waveproof.backend.gcn.select.halves import as_halves
from waveproof.backend.gcn.select.match import Bindings, match
from waveproof.backend.gcn.select.signs import split_signs
from waveproof.backend.gcn.select.values import PendingTerm, Values
from waveproof.backend.passes.rewrite.survey import MOST_MIXING_USERS, is_widened_half
from waveproof.specs.errors import Unsupported, refused
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import VCC, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.terms import build as T
from waveproof.specs.terms.conversions import CONVERSIONS
from waveproof.specs.terms.core import Term


class Selector:
    """Covers pending terms with rules. `used` counts how often each rule was applied."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self.function, self.graph = values.function, values.graph
        self._scales: dict[tuple[tuple[Term, ...], int], Op] = {}
        self._conversions = ConversionSelector(values)
        self.used: dict[tuple[Unit, str], int] = {}
        self.refusals: list[Unsupported] = []

    def run(self) -> None:
        while self.values.pending:
            pending = self.values.pending.pop()
            builder = self.values.builders[pending.block]
            try:
                ops = self._compute(pending)
            except Unsupported as refusal:
                self.refusals.append(refusal)
                continue
            if not pending.term.op.startswith("div_scale") or not self._joins_twin(pending, *ops):
                builder.add(ops, self.graph.rank(pending.term, pending.block))

    def _joins_twin(self, pending: PendingTerm, op: Op) -> bool:
        """One v_div_scale gives both the scaled value and the flag."""
        twin = self._scales.setdefault((pending.term.args, pending.block), op)
        if twin is not op:
            operands = list(twin.instruction.operands)
            operands[pending.term.width == 1] = pending.register
            twin.set_operands(tuple(operands))
        return twin is not op

    def _compute(self, pending: PendingTerm) -> list[Op]:
        term, register, block, unit = pending
        if unit is Unit.CONDITION:
            ops = self._by_rule(term, unit, None, block)
            return ops + self.values.repairs(table.SCC, table.SGPR, (), register, block)
        return self._by_rule(term, unit, register, block)

    def _by_rule(self, term: Term, unit: Unit, register: Register | None, block: int) -> list[Op]:
        if term.op in CONVERSIONS and register:
            return self._conversions.compute(term, register, block)
        found = self._find(term, unit, block)
        if found is None:
            place = f"in @{self.function.name}: {self.graph.kernel.sources.get(term, term)}"
            chip = self.function.target.chip.name
            raise refused(place, f"{chip} has no instruction for {term.op} of {term.width} bits")
        return self._apply(*found, register, block)

    def condition(self, term: Term, block: int) -> list[Op]:
        """Code that puts a truth value in SCC. The lanes must agree on it."""
        values = self.values
        if values.banks.unit(term) is Unit.CONDITION:
            return self._by_rule(term, Unit.CONDITION, None, block)
        source = table.SGPR if values.banks.is_scalar(term, block) else table.VCC
        return values.repairs(source, table.SCC, values.mask(term, block), None, block)

    def narrow_exec(self, terms: list[Term], block: int) -> list[Op] | None:
        """Compares that write exec, so that the lanes remain in which all of `terms` hold."""
        found = [self._find(term, Unit.VECTOR, block) for term in terms]
        compares = Trait.COMPARES_LANES
        rules = [item for item in found if item and has_trait(item[0].steps[-1].mnemonic, compares)]
        if len(rules) < len(terms) or not self.function.target.has(Feature.COMPARE_TO_EXEC):
            return None
        ops = [op for item in rules for op in self._apply(*item, self.function.exec, block)]
        for op in ops:
            instruction = op.instruction
            if has_trait(instruction.name, compares):
                instruction.name, op.written = instruction.name.replace("cmp", "cmpx"), 0
                op.set_operands(instruction.operands[1:])
        return ops

    def _may_share(self, unit: Unit, block: int, inner: Term) -> bool:
        graph, banks = self.graph, self.values.banks
        if inner in self.values.extended_roots or inner in banks.moved:
            return False
        if inner.op == "extract" or unit is Unit.CONDITION or inner not in graph.users:
            return True
        # Work that was taken out of a loop, or given to the scalar unit, stays there.
        stays_scalar = unit is Unit.VECTOR and banks.unit(inner) is not unit
        if stays_scalar and (graph.use_count(inner) > 1 or graph.block[inner] != block):
            return False
        return graph.flow.loop_of[graph.block[inner]] is graph.flow.loop_of[block]

    def _may_own(self, unit: Unit, block: int, inner: Term) -> bool:
        graph = self.graph
        if inner.op == "extract" or (inner.op == "sext" and inner.args[0].op == "extract"):
            # An instruction that reads part of a register does so for nothing.
            return inner not in self.values.banks.moved
        if inner not in graph.users or graph.use_count(inner) == 1:
            return self._may_share(unit, block, inner)
        if is_widened_half(inner) and inner not in graph.outside_uses:
            users = set(graph.users[inner])
            are_fused = len(users) <= MOST_MIXING_USERS and all(u.op == "fma" for u in users)
            return are_fused and self._may_share(unit, block, inner)
        return False

    def _find(self, term: Term, unit: Unit, block: int) -> tuple[Rule, Bindings] | None:
        # Under mypyc a closure is a cycle, which would keep all of this until a collection.
        may_share = partial(self._may_share, unit, block)
        may_own = partial(self._may_own, unit, block)
        if (term.op, term.width, unit) == ("or", 32, Unit.VECTOR):
            term = as_halves(term, may_share) or term
        for rule in rules_for(term, unit, self.function.target):
            if rule.keeps_subnormals and self.graph.kernel.flush_f32:
                continue
            bindings = match(rule, term, self.values.known, may_share if rule.shares else may_own)
            if bindings is not None:
                self.used[unit, rule.name] = self.used.get((unit, rule.name), 0) + 1
                return rule, bindings
        return None

    def _apply(
        self, rule: Rule, bindings: Bindings, result: Register | None, block: int
    ) -> list[Op]:
        terms = {variable.name: term for variable, term in bindings.items()}
        for name, formula in rule.where.items():
            terms[name] = T.substitute(formula, dict(bindings))
        registers = {} if result is None else {"d": result}
        builder = self.values.builders[block]
        ops: list[Op] = []
        hidden: tuple[Register, ...] = ()
        for step in steps_on(rule, self.function.target):
            if step.mnemonic == "scc":
                ops += self.condition(terms[step.condition], block)
            elif step.mnemonic == "vcc":
                hidden = (self._into_vcc(terms[step.condition], block, ops),)
            else:
                results = [self._result(each, registers, block) for each in step.results]
                sources, modifiers = self._sources(step, terms, registers, block)
                ops.append(builder.alu(step.mnemonic, results, sources, modifiers, hidden))
                if step.form:
                    ops[-1].instruction.form = step.form
        return ops

    def _into_vcc(self, term: Term, block: int, ops: list[Op]) -> Register:
        vcc = self.function.new_fixed("s", self.function.target.mask_size)
        self.function.pinned[vcc.first] = VCC
        ops += map(copy, words(vcc), self.values.mask(term, block))
        return vcc

    def _result(self, operand: StepOperand, registers: dict[str, Register], block: int) -> Register:
        name, word = operand.name, operand.word
        if name == "_":
            return self.values.builders[block].discard(operand.slot)
        if name not in registers:
            registers[name] = self.values.builders[block].temporary(operand.slot)
        return registers[name] if word < 0 else part(registers[name], word)

    def _sources(
        self, step: Step, terms: dict[str, Term], registers: dict[str, Register], block: int
    ) -> tuple[list[Value], dict[str, int]]:
        values = self.values
        sources: list[Value] = []
        modifiers = dict(step.modifiers)
        for name, word, slot, constant, sign_bit in step.sources:
            term = terms.get(name)
            if term is None:
                sources.append(constant or words(registers[name]))
            elif term.width == 1:
                sources.append(values.mask(term, block)[: slot.size])
            elif word >= 0:
                sources.append((values.word(term, word, block),))
            else:
                if sign_bit:
                    # v_div_scale keeps its second result where others have their abs bits.
                    term, signs = self._signs(term, len(step.results) == 1, block)
                    for sign in signs:
                        modifiers[sign] = modifiers.get(sign, 0) | sign_bit
                sources.append(values.of(term, block))
        return sources, modifiers

    def _signs(self, term: Term, with_abs: bool, block: int) -> tuple[Term, tuple[str, ...]]:
        """What was read back stays so, since a user may rely on the lanes agreeing on it."""
        inner, signs = split_signs(term, with_abs)
        if signs and (banks := self.values.banks).is_scalar(term, block):
            parts = inner.args if inner.op == "concat" else (inner,)
            if not all(banks.is_scalar(each, block) for each in parts):
                return term, ()
        return inner, signs
