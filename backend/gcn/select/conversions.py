"""Code for the conversions that scale. One instruction gives the terms of all their words."""

from waveproof.backend.gcn.mir.machine import Op, copy, part, words
from waveproof.backend.gcn.select.builder import Value
from waveproof.backend.gcn.select.values import Values
from waveproof.specs.errors import refused
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.instruction import Register
from waveproof.specs.terms.conversions import CONVERSIONS
from waveproof.specs.terms.core import Term


class ConversionSelector:
    def __init__(self, values: Values) -> None:
        self._values = values
        self._results: dict[tuple[str, tuple[Term, ...], int], Register] = {}

    def compute(self, term: Term, register: Register, block: int) -> list[Op]:
        conversion, values = CONVERSIONS[term.op], self._values
        if conversion.result_words == 1:
            return [self._instruction(term, register, block)]
        if (key := (term.op, term.args, block)) not in self._results:
            self._results[key] = values.function.new("v", conversion.result_words)
            op = self._instruction(term, self._results[key], block)
            values.builders[block].add([op], values.graph.rank(term, block))
        word = part(self._results[key], term.value)
        values.function.meaning[word.first] = [("v", term)]  # the copy may vanish
        return [copy(register, word)]

    def _instruction(self, term: Term, result: Register, block: int) -> Op:
        conversion, values, mnemonic = CONVERSIONS[term.op], self._values, f"v_{term.op}"
        builder, target = values.builders[block], values.function.target
        if opcodes.lookup(mnemonic, target) is None:
            place = f"in @{values.function.name}: {values.graph.kernel.sources.get(term, term)}"
            raise refused(place, f"{target.chip.name} has no {mnemonic}")
        given = [values.word(arg, 0, block) for arg in term.args]
        count = len(given) - conversion.is_stochastic - conversion.is_scaled
        size = count // conversion.operands
        sources: list[Value] = [
            words(builder.register("v", tuple(given[at : at + size])))
            for at in range(0, count, size)
        ]
        op = builder.alu(mnemonic, [result], [*sources, *((word,) for word in given[count:])])
        op.early = conversion.takes_passes
        return op
