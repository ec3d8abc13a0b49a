"""The proof of R600 code with no witness: each path of the unrolled IR against one lane's walk."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Kernel, Space, Statement
from waveproof.specs.r600 import abi
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.accesses import Place, Read, Write, dependencies
from waveproof.specs.r600.encoding.decode import is_end
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.words import words
from waveproof.specs.witness import Covers, KernelWitness, Step
from waveproof.verify.check.r600.lane import Lane
from waveproof.verify.check.r600.proof import Proof, Walk
from waveproof.verify.check.refinement.facts import NO_FACTS, Facts
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.refinement.steps import Replay
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner
from waveproof.verify.check.unaided.promises import id_bounds

_HIDDEN_BYTES = 16  # the number of dimensions, and the global offsets

# Gives a simpler term that may equal this one.
Hinter = Callable[[Term], Term | None]


class _Lane(Lane):
    """Guesses the statement of a fetch or an export, which `Lane` then checks."""

    hinter: Hinter
    never_waits: bool
    argument_bytes: int

    def _guess(self, address: int, statements: Sequence[Statement]) -> None:
        self.context.witness.covers[address] = tuple(Covers(each.number) for each in statements)

    def _is_at(self, found: Term, wanted: Term) -> bool:
        return self.context.prover.equal(found, self.context.replay.normal(wanted))

    def fetch(self, fetch: P.Fetch) -> Read:
        at = fetch.address
        place = T.add(self.register(fetch.source.select, fetch.source.channel, at), fetch.offset)
        reads = [each for each in self.open.values() if isinstance(each, Read)]
        reads = [
            r for r in reads if r.place.value == fetch.buffer and self._is_at(place, r.address)
        ]
        self._guess(at, reads)
        is_argument = fetch.buffer == abi.ARGUMENT_BUFFER and place.op == "const"
        is_argument = is_argument and place.value + fetch.size <= self.argument_bytes
        if reads or not is_argument or place.value % min(fetch.size, 4):
            return super().fetch(fetch)
        # The IR has these bytes as a term, and constant buffer 0 is the same memory.
        value = inputs.segment_bytes("kernarg", place.value, fetch.size)
        for channel, word in enumerate(fetch.selects):
            if word != P.MASKED:
                if word >= len(words(value)):
                    raise Failure("memory", "it selects a word that it does not fetch", at)
                self.registers[self._key(fetch.register, channel, at)] = T.zext(
                    words(value)[word], 32
                )
        return Read(
            number=-1,
            address=place,
            result=value,
            place=Place.ARGUMENTS,
            space=Space.FLAT,
            align=1,
            size=fetch.size,
        )

    def export(self, export: P.Export, address: int) -> None:
        index = self.register(export.index, 0, address)
        writes = (each for each in self.open.values() if isinstance(each, Write))
        self._guess(
            address,
            [w for w in writes if w.place is Place.GLOBAL and self._is_at(index, w.args[0])],
        )
        # Only a wait needs an acknowledgement, or an atomic that returns a value.
        if self.never_waits and not export.operation.endswith("_RTN"):
            export = replace(export, acknowledged=True)
        super().export(export, address)

    def _hinted(self, value: Term, instruction: P.Alu, address: int) -> Term:
        better = self.hinter(value)
        return better if better and self.context.prover.equal(value, better) else value


class TreeProof(Proof):
    """`source` is a tree of blocks. `choose` gives the steps for it, once it is lowered."""

    def __init__(
        self,
        source: Kernel,
        code: P.CodeObject,
        witness: KernelWitness,
        choose: Callable[[Kernel], dict[Term, Step]],
    ) -> None:
        super().__init__(source, code, witness)
        context = self.context
        self.prover = context.prover = Reasoner(context.roots, has_fast_math=False)
        context.replay = Replay(choose(self.kernel), {}, self.prover, context.roots)
        if self._barriers is not None:
            raise Failure("unmodelled", "barriers on R600 are proved only with a witness")

    def check_with(self, hinter: Hinter) -> None:
        """Raises `Failure` unless a lane ends on every path, having done just what lies on it."""
        bounded = Substitution(self.context.roots, id_bounds(self.kernel))
        at_entry = {key: bounded(term) for key, term in abi.ENTRY_STATE.items()}
        for statements, facts in self._paths():
            lane = _Lane(self.context, at_entry, dependencies(statements))
            lane.hinter, lane.argument_bytes = hinter, self.kernel.hidden_offset + _HIDDEN_BYTES
            lane.never_waits = all(each.name != "WAIT_ACK" for each in self.program)
            walk = Walk(lane, 0, set())
            while True:
                self.prover.spend(20)
                index, walk.test = walk.index, None
                self._execute(walk, 0)
                if is_end(self.program[index], self.chip):
                    break
                if walk.test is None:
                    walk.index = self.nesting.following[index]
                elif self._decide(walk.test, facts, P.WORD * index):
                    walk.index = index + 1
                else:
                    walk.index = self.nesting.otherwise[index]
            self._check_done(walk)

    def _paths(self) -> Iterator[tuple[list[Statement], Facts]]:
        stack: list[tuple[int, list[Statement], Facts]] = [(0, [], NO_FACTS)]
        while stack:
            number, before, facts = stack.pop()
            block = self.kernel.blocks[number]
            if block.unreachable or self.prover.is_absurd(facts):
                continue
            statements = before + block.statements
            if block.condition is None:
                yield statements, facts
                continue
            taken = self.context.replay.normal(block.condition)
            for target, condition in zip(block.successors, (taken, T.not_(taken)), strict=True):
                stack.append((target, statements, facts.also(condition)))
