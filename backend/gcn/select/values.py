"""Where each term's value is. Asking for one is what causes it to be selected."""

from typing import NamedTuple

from waveproof.backend.gcn.banks.assignment import Assignment
from waveproof.backend.gcn.banks.table import SCC, SGPR, VCC, VGPR, Bank, route
from waveproof.backend.gcn.mir.machine import Function, MachineBlock, Op, Word, words
from waveproof.backend.gcn.rules.rule import Unit
from waveproof.backend.gcn.select.builder import Builder, Value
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


def renamed(term: Term, index: int) -> tuple[Term, int]:
    """Which word of what a word is, where a term only inserts or extracts whole words."""
    if term.op == "concat":
        return term.args[index], 0
    if term.op == "zext":
        return T.const(0, 32) if index else T.zext(term.args[0], 32), 0
    return term.args[0], index + term.value // 32


def constant(value: int, size: int = 1) -> Value:
    return tuple(Constant(value >> 32 * at & 0xFFFFFFFF) for at in range(size))


class PendingTerm(NamedTuple):
    term: Term
    register: Register
    block: int
    unit: Unit


class Values:
    """The registers in which each term is computed, and the copies that bring it to its home.

    `pending` lists the terms that have registers but no code yet.
    """

    def __init__(
        self, function: Function, banks: Assignment, known: KnownBits, with_witness: bool
    ) -> None:
        self._with_witness = with_witness
        self.function, self.banks, self.known = function, banks, known
        self.graph = graph = banks.graph
        self.uniformity = banks.uniformity
        self.builders = {
            block: Builder(function, MachineBlock(f"body{block}", block, graph.flow.depth(block)))
            for block in graph.flow.order
        }
        self.pending: list[PendingTerm] = []
        self.extended_roots: set[Term] = set()
        self.truth_words: dict[Term, Register] = {}
        self._widened: dict[Term, Register] = {}
        self.registers: dict[Term, dict[int, Register]] = {}
        self._moved: dict[Register, Register] = {}
        self._locals: dict[tuple[Term, int], Register] = {}
        self._read_back: dict[Term, Value] = {}
        self._masks: dict[tuple[Term, int], Value] = {}

    def file_of(self, term: Term) -> str:
        """That of the unit which computes it."""
        return "v" if self.banks.unit(term) is Unit.VECTOR else "s"

    def repairs(
        self, source: Bank, destination: Bank, value: Value, result: Register | None, block: int
    ) -> list[Op]:
        """The copies that take a truth value to another bank, by way of SCC if at all."""
        steps = [each for each in route(source, destination, True).repairs if each.code]
        builder = self.builders[block]
        return [builder.repair(r, None if r.destination is SCC else result, value) for r in steps]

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
        if not self._with_witness:
            return
        if term.width == 1:
            meaning[register.first] = [("s", T.sext(term, 32))] * is_scalar + [("mask", term)]
            return
        if term.width <= 32:
            meaning[register.first] = [(register.file, term)]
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
            if term.op == "zext" and term.width == 64 and not index:
                return self.extended(term.args[0], block)
            if self.banks.follows(term) and not self._is_funnel(term):
                term, index = renamed(term, index)
            elif term in self.graph.users:
                self._request(term)
            else:
                return self._made_up(term, block)
        register = self.registers[term][index]
        return self._as_seen(register, term, block) if term in self.banks.choices else register

    def _made_up(self, term: Term, block: int) -> Register:
        """A word that only a rule asks for, such as a pair of halves."""
        if (term, block) not in self._locals:
            self._locals[term, block] = self.derive(term, block, Unit.VECTOR)
        return self._locals[term, block]

    def _as_seen(self, register: Register, term: Term, block: int) -> Register:
        if term not in self.banks.choices:
            return register
        return self._at_home(register, term, self.banks.is_scalar(term, block))

    def _at_home(self, register: Register, term: Term, is_scalar: bool) -> Register:
        """A scalar that leaves a divergent loop is at home in a VGPR, which the loop fills."""
        if is_scalar == (register.file == "s"):
            return register
        if register not in self._moved:
            function, builder = self.function, self.builders[self.graph.block[term]]
            self._moved[register] = kept = function.new("s" if is_scalar else "v")
            (repair,) = (
                route(VGPR, SGPR, False) if is_scalar else route(SGPR, VGPR, False)
            ).repairs
            builder.add([builder.repair(repair, kept, (register,))])
            function.meaning[kept.first] = [
                (kept.file, held) for _, held in function.meaning.get(register.first, ())
            ]
        return self._moved[register]

    def _widen(self, term: Term) -> Register:
        if term not in self._widened:
            home = self.graph.block[term]
            unit = Unit.SCALAR if self.banks.is_scalar(term, home) else Unit.VECTOR
            self._widened[term] = self.derive(T.zext(term, 32), home, unit)
        return self._widened[term]

    def derive(self, term: Term, block: int, unit: Unit) -> Register:
        """Compute a term that the graph need not have, from operands that it has."""
        is_truth, file = term.width == 1, "v" if unit is Unit.VECTOR else "s"
        register = (
            self.function.new_mask()
            if is_truth
            else self.function.new(file, word_count(term.width))
        )
        self._describe(term, register, 0, is_scalar=file == "s")
        self.pending.append(PendingTerm(term, register, block, unit))
        return register

    def extended(self, term: Term, block: int) -> Word:
        """`term` with zeros up to 32 bits."""
        if term.width == 32 or term.op == "const":
            return self.word(T.zext(term, 32), 0, block)
        wide = T.zext(term, 32)
        if wide in self.extended_roots or (
            self.graph.block.get(wide) == self.graph.block[term]
            and self.banks.is_scalar(wide, block) == self.banks.is_scalar(term, block)
        ):
            return self.word(wide, 0, block)
        return self._as_seen(self._widen(term), term, block)

    def _is_funnel(self, term: Term) -> bool:
        shift = term.args[0]
        return (
            (term.op, shift.op) == ("extract", "lshr")
            and (shift.width, term.width, term.value) == (64, 32, 0)
            and term in self.graph.users
            and self.file_of(shift) == "v"
            and shift not in self.banks.moved
            and self.graph.use_count(shift) == 1
            and self.graph.flow.loop_of[self.graph.block[shift]]
            is self.graph.flow.loop_of[self.graph.block[term]]
            and self.known.fits(shift.args[1], 5)
        )

    def _request(self, term: Term) -> None:
        register = self.derive(term, self.graph.block[term], self.banks.unit(term))
        self.registers[term] = dict(enumerate(words(register)))

    def mask(self, term: Term, block: int) -> Value:
        """A truth value as a lane mask. One that leaves a divergent loop goes through a VGPR."""
        size = self.function.target.mask_size
        if term.op == "const":
            return constant(-term.value, size)
        if self.uniformity.escapes(term, block):
            if (term, block) not in self._masks:
                self._masks[term, block] = words(self._test(term, self.truth_word(term), block))
            return self._masks[term, block]
        home = self.graph.block[term]
        if term in self.truth_words and term not in self.registers:
            mask = self._test(term, self.truth_words[term], home)
            self.registers[term] = dict(enumerate(words(mask)))
        elif term not in self.registers:
            self._request(term)
        computed = tuple(self.registers[term].values())
        if term not in self.banks.moved:
            return computed
        if term not in self._read_back:
            kept = self.function.new_mask()
            self._describe(term, kept, 0, is_scalar=True)
            self.builders[home].add(self.repairs(VCC, SGPR, computed, kept, home))
            self._read_back[term] = words(kept)
        return self._read_back[term]

    def truth_word(self, term: Term) -> Word:
        """A truth value in a VGPR, which its own block fills."""
        if term.op == "const":
            return Constant(term.value)
        if term not in self.truth_words:
            home, wide = self.graph.block[term], T.zext(term, 32)
            if self.graph.block.get(wide) == home and self.banks.home(wide) is VGPR:
                return self.word(wide, 0, home)
            mask, word = self.mask(term, home), self.function.new("v")
            self.function.meaning[word.first] = [("v", wide)]
            self.builders[home].add(self.repairs(VCC, VGPR, mask, word, home))
            self.truth_words[term] = word
        return self.truth_words[term]

    def _test(self, term: Term, word: Word, block: int) -> Register:
        mask = self.function.new_mask()
        self.function.meaning[mask.first] = [("mask", term)]
        self.builders[block].add(self.repairs(VGPR, VCC, (word,), mask, block))
        return mask
