"""Where each term's value is. Asking for one is what causes it to be selected."""

from typing import NamedTuple

from waveproof.backend.gcn.divergence.banks import Bank
from waveproof.backend.gcn.divergence.uniformity import Uniformity
from waveproof.backend.gcn.mir.machine import Function, MachineBlock, Word, copy, words
from waveproof.backend.gcn.rules.vector import TEST_WORD
from waveproof.backend.gcn.select.builder import Builder, Value
from waveproof.backend.passes.graph import Graph
from waveproof.specs.gcn.isa.instruction import Constant, Register
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import signed
from waveproof.specs.terms.known_bits import KnownBits


def word_count(width: int) -> int:
    return (width + 31) // 32


def word_term(term: Term, index: int) -> Term:
    if term.width <= 32:
        return term
    return T.extract(term, 32 * index, min(32, term.width - 32 * index))


def constant(value: int, size: int = 1) -> Value:
    return tuple(Constant(value >> 32 * at & 0xFFFFFFFF) for at in range(size))


class PendingTerm(NamedTuple):
    term: Term
    register: Register
    block: int
    is_scalar: bool


class Values:
    """The registers of each term. `pending` lists those that have registers but no code yet."""

    def __init__(
        self, function: Function, graph: Graph, uniformity: Uniformity, known: KnownBits
    ) -> None:
        self.function, self.graph, self.uniformity, self.known = function, graph, uniformity, known
        self.builders = {
            block: Builder(function, MachineBlock(f"body{block}", block, graph.flow.depth(block)))
            for block in graph.flow.order
        }
        self.pending: list[PendingTerm] = []
        self.extended_roots: set[Term] = set()
        self.truth_words: dict[Term, Register] = {}
        self._widened: dict[Term, Register] = {}
        self.registers: dict[Term, dict[int, Register]] = {}
        self._escaped: dict[Register, Register] = {}
        self._masks: dict[tuple[Term, int], Value] = {}

    def file_of(self, term: Term) -> str:
        return "s" if self.uniformity.bank.get(term) is Bank.SCALAR else "v"

    def define(self, term: Term, register: Register, first_word: int = 0) -> None:
        """Record that `register` holds `term`, or the words of it from `first_word` on."""
        self.registers.setdefault(term, {}).update(enumerate(words(register), first_word))
        self._describe(term, register, first_word, is_scalar=self.file_of(term) == "s")

    def define_extended(self, root: Term, register: Register, extend: str = "zext") -> None:
        """Record that the VGPR `register` holds a narrow root, extended to 32 bits."""
        wide = T.make(extend, 32, [root])
        self.extended_roots.add(wide)
        self.registers[wide] = {0: register}
        if root.width > 1:
            self.registers[root] = {0: register}
        self.function.meaning[register.first] = [("v", wide)]

    def _describe(self, term: Term, register: Register, first_word: int, is_scalar: bool) -> None:
        meaning = self.function.meaning
        if term.width == 1:
            meaning[register.first] = [("s", T.sext(term, 32))] * is_scalar + [("mask", term)]
            return
        for index, word in enumerate(words(register), first_word):
            meaning[word.first] = [(word.file, word_term(term, index))]

    def of(self, term: Term, block: int) -> Value:
        if term.width == 1:
            return self.mask(term, block)
        if term.width <= 32:
            return (self.word(term, 0, block),)
        return tuple([self.word(term, at, block) for at in range(word_count(term.width))])

    def first_lane(self, word: Word, block: int) -> Word:
        """The first active lane's value, as a scalar."""
        if isinstance(word, Constant) or word.file == "s":
            return word
        shared = self.function.new("s")
        self.builders[block].add([self.function.op("v_readfirstlane_b32", shared, word)])
        return shared

    def word(self, term: Term, index: int, block: int) -> Word:
        """One word of a value. The parts of a concatenation and low bits take no code."""
        while term not in self.registers:
            if term.op == "const":
                # Bits above a narrow value are free, and a small negative number is inline.
                return Constant(signed(term.value, term.width) >> 32 * index & 0xFFFFFFFF)
            if term.op == "concat":
                term, index = term.args[index], 0
            elif term.op == "zext" and term.width == 64:
                return Constant(0) if index else self.extended(term.args[0], block)
            elif term.op == "extract" and term.value % 32 == 0 and not self._is_funnel(term):
                term, index = term.args[0], index + term.value // 32
            else:
                self._request(term)
        return self._as_seen(self.registers[term][index], term, block)

    def _as_seen(self, register: Register, term: Term, block: int) -> Register:
        if register.file == "s" and self.uniformity.escapes(term, block):
            return self._copy_in_loop(register, self.graph.block[term])
        return register

    def _widen(self, term: Term) -> Register:
        if term not in self._widened:
            home = self.graph.block[term]
            self._widened[term] = self.derive(T.zext(term, 32), home, self.file_of(term))
        return self._widened[term]

    def derive(self, term: Term, block: int, file: str) -> Register:
        """Compute a term that the graph need not have, from operands that it has."""
        is_truth = term.width == 1
        register = (
            self.function.new_mask()
            if is_truth
            else self.function.new(file, word_count(term.width))
        )
        self._describe(term, register, 0, is_scalar=file == "s")
        self.pending.append(PendingTerm(term, register, block, file == "s"))
        return register

    def extended(self, term: Term, block: int) -> Word:
        """`term` with zeros up to 32 bits."""
        if term.width == 32 or term.op == "const":
            return self.word(T.zext(term, 32), 0, block)
        wide = T.zext(term, 32)
        if self.graph.block.get(wide) == self.graph.block[term] or wide in self.extended_roots:
            return self.word(wide, 0, block)
        return self._as_seen(self._widen(term), term, block)

    def _is_funnel(self, term: Term) -> bool:
        shift = term.args[0]
        return (
            shift.op == "lshr"
            and (shift.width, term.width, term.value) == (64, 32, 0)
            and self.file_of(shift) == "v"
            and self.graph.use_count(shift) == 1
            and self.graph.flow.loop_of[self.graph.block[shift]]
            is self.graph.flow.loop_of[self.graph.block[term]]
            and self.known.fits(shift.args[1], 5)
        )

    def _request(self, term: Term) -> None:
        register = self.derive(term, self.graph.block[term], self.file_of(term))
        self.registers[term] = dict(enumerate(words(register)))

    def _copy_in_loop(self, register: Register, home: int) -> Register:
        if register not in self._escaped:
            self._escaped[register] = kept = self.function.new("v")
            self.builders[home].add([copy(kept, register)])
            self.function.meaning[kept.first] = [
                ("v", term) for _, term in self.function.meaning[register.first]
            ]
        return self._escaped[register]

    def mask(self, term: Term, block: int) -> Value:
        """A truth value as a lane mask. One that leaves a divergent loop goes through a VGPR."""
        size = self.function.target.mask_size
        if term.op == "const":
            return constant(-term.value, size)
        if not self.uniformity.escapes(term, block):
            if term in self.truth_words and term not in self.registers:
                mask = self.test(term, self.truth_words[term], self.graph.block[term])
                self.registers[term] = dict(enumerate(words(mask)))
            elif term not in self.registers:
                self._request(term)
            return tuple(self.registers[term].values())
        if (term, block) not in self._masks:
            self._masks[term, block] = words(self.test(term, self.extended(term, block), block))
        return self._masks[term, block]

    def test(self, term: Term, word: Word, block: int) -> Register:
        """The lane mask of a truth value that `word` holds as 0 or 1."""
        mask, builder = self.function.new_mask(), self.builders[block]
        self.function.meaning[mask.first] = [("mask", term)]
        builder.add([builder.alu(TEST_WORD.steps[0].mnemonic, [mask], [constant(0), (word,)])])
        return mask
