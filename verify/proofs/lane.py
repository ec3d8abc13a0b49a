"""One active lane of a GCN wave, whose registers hold terms."""

from dataclasses import dataclass, field

from waveproof.specs.gcn import meaning
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.gcn.isa.instruction import Constant, Instruction, Operand, Register
from waveproof.specs.gcn.meaning.actions import Action
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.words import words
from waveproof.specs.witness import Location

SCC = Location("scc", 0)

# One chip for each set of instructions and features, at each of its wave sizes.
_DISTINCT = {(chip.isa, chip.features): chip for chip in reversed(CHIPS.values())}
TARGETS = tuple(
    Target(chip, size) for chip in _DISTINCT.values() for size in sorted({chip.wave_size, 64})
)


@dataclass
class SymbolicLane:
    """A place that was never written holds a variable of its own."""

    target: Target
    flush_f32: bool = False
    flush_f16_f64: bool = False
    contents: dict[Location, Term] = field(default_factory=dict)
    _next: int = 0

    def flushes(self, width: int) -> bool:
        return self.flush_f32 if width == 32 else self.flush_f16_f64

    def read(self, location: Location) -> Term:
        width = 32 if location.kind in "sv" else 1
        return self.contents.get(location) or T.var(f"{location.kind}{location.number}", width)

    def lane(self) -> Term:
        return T.zext(T.var("lane", self.target.wave_size.bit_length() - 1), 32)

    def pc(self, address: int) -> Term:
        return T.add(T.var("code", 64), address)

    def value(self, register: Register) -> Term:
        file, first, size = register
        return T.concat(*(self.read(Location(file, first + n)) for n in range(size)))

    def new(self, file: str, size: int = 1) -> Register:
        self._next += 4
        return Register(file, self._next, size)

    def holding(self, file: str, value: Term) -> Register:
        register = self.new(file, value.width // 32)
        for number, word in enumerate(words(value), register.first):
            self.contents[Location(file, number)] = word
        return register

    def holding_truth(self, truth: Term, is_uniform: bool) -> Register:
        """A lane mask. Unless all lanes agree, only this lane's bit of it is known."""
        size = self.target.wave_size
        register = self.holding(
            "s", T.sext(truth, size) if is_uniform else T.var(f"{truth}*", size)
        )
        self.contents[Location("mask", register.first)] = truth
        return register

    def _bit(self, operand: Operand) -> Term:
        if isinstance(operand, Register):
            return self.read(Location("mask", operand.first))
        if isinstance(operand, Constant) and operand.bits in (0, ones(self.target.wave_size)):
            return T.const(operand.bits, 1)
        return T.var(f"bit({operand})", 1)

    def execute(self, instruction: Instruction) -> Action:
        action = meaning.describe(instruction, self)
        writes = action.writes
        bits = meaning.mask_writes(instruction, self.target, self._bit) or ()
        for location, _ in writes:
            # A mask and the words that it is in are two views of the same registers.
            if location.kind == "s":
                for first in (location.number, location.number - self.target.mask_size + 1):
                    self.contents.pop(Location("mask", first), None)
            elif location.kind == "mask":
                for n in range(self.target.mask_size):
                    self.contents.pop(Location("s", location.number + n), None)
        self.contents.update(writes)
        self.contents.update((Location("mask", first), bit) for first, bit in bits)
        return action
