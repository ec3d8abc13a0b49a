"""Reading an instruction's operands and recording its effects."""

from collections.abc import Callable
from dataclasses import dataclass

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa.instruction import (
    EXEC,
    EXECZ,
    FIRST_ACCUMULATOR,
    NULL,
    PRIVATE_BASE,
    PRIVATE_LIMIT,
    SCC,
    SHARED_BASE,
    SHARED_LIMIT,
    VCC,
    VCCZ,
    Constant,
    Instruction,
    Operand,
    Register,
)
from waveproof.specs.gcn.meaning.actions import Action, State, Transfer
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import FLUSH, FLUSH_RESULT
from waveproof.specs.witness import Location

SCC_LOCATION = Location("scc", 0)

# An aperture is a 64-bit source. Each row has the register that holds its high word, and its low.
_APERTURES = {
    SHARED_BASE: (SHARED_BASE, 0),
    SHARED_LIMIT: (SHARED_BASE, ones(32)),
    PRIVATE_BASE: (PRIVATE_BASE, 0),
    PRIVATE_LIMIT: (PRIVATE_BASE, ones(32)),
}

# No subnormal can change what these give.
MODELESS = frozenset({"fclass", "sitofp", "uitofp", "fptosi", "fptoui", "trig_preop"})


@dataclass(slots=True)
class Context:
    """One instruction being described. Its effects gather in `action`."""

    inst: Instruction
    state: State
    action: Action
    loaded: Callable[[Transfer], Term] | None = None
    # If its buffer resource is that of scratch memory: what its scalar offset is for one lane.
    scratch_offset: Term | None = None

    def unsupported(self, detail: str = "") -> Unsupported:
        what = f"{self.inst.name} with {detail}" if detail else self.inst.name
        return Unsupported(f"the meaning of {what} is not modelled")

    def modifier(self, name: str) -> int:
        return self.inst.modifiers.get(name, 0)

    def flag(self, name: str, position: int) -> bool:
        """One bit of a modifier that has a bit for each source."""
        return bool(self.inst.modifiers.get(name, 0) >> position & 1)

    def refuse(self, *modifiers: str) -> None:
        for name in modifiers:
            if self.modifier(name):
                raise self.unsupported(name)

    def immediate(self, position: int) -> int:
        """A 16-bit field, unsigned."""
        operand = self.inst.operands[position]
        if not isinstance(operand, int):
            raise self.unsupported("this operand")
        return operand & 0xFFFF

    def register(self, operand: Operand) -> Register:
        """An accumulator comes back as a register of the file `v`."""
        if not isinstance(operand, Register):
            raise self.unsupported("this operand")
        if operand.file == "a":
            return Register("v", FIRST_ACCUMULATOR + operand.first, operand.size)
        return operand

    def whole_mask(self, first: int) -> Term:
        """All lanes' bits of exec or vcc."""
        return self.read(Register("s", first), self.state.target.wave_size)

    def read(self, operand: Operand, width: int = 32) -> Term:
        """A source of one or more words."""
        if isinstance(operand, Constant):
            return T.const(operand.bits, width)
        file, first, _ = self.register(operand)
        if file == "s" and (first == NULL or first > EXEC + 1):
            return T.resize(self._read_only(first), width)
        if width == 32:
            return self.state.read(Location(file, first))
        return T.concat(*(self.state.read(Location(file, first + n)) for n in range(width // 32)))

    def _read_only(self, number: int) -> Term:
        if number == NULL:
            return T.FALSE
        if number == SCC:
            return self.state.read(SCC_LOCATION)
        if number in (VCCZ, EXECZ):
            return T.eq(self.whole_mask(VCC if number == VCCZ else EXEC), 0)
        if number not in _APERTURES:
            raise self.unsupported(f"the source numbered {number}")
        high, low = _APERTURES[number]
        return T.concat(T.const(low, 32), self.state.read(Location("s", high)))

    def read_mask(self, operand: Operand) -> Term:
        """This lane's bit of a lane mask."""
        if isinstance(operand, Register) and operand.first != NULL and operand.first <= EXEC + 1:
            return self.state.read(Location("mask", operand.first))
        width = self.state.target.wave_size
        mask = self.read(operand, width)
        if mask.op == "const" and mask.value in (0, ones(width)):
            return T.const(mask.value, 1)
        return T.extract(T.lshr(mask, T.zext(self.state.lane(), width)), 0, 1)

    def write(self, operand: Operand, value: Term) -> None:
        """Write one or more words."""
        file, first, _ = self.register(operand)
        if (file, first) != ("s", NULL):
            for n in range(value.width // 32):
                self.action.writes.append((Location(file, first + n), T.extract(value, 32 * n, 32)))

    def write_half(self, operand: Operand, value: Term, high: bool) -> None:
        """Write 16 bits of a register and keep the others."""
        kept = T.extract(self.read(operand), 0 if high else 16, 16)
        self.write(operand, T.concat(kept, value) if high else T.concat(value, kept))

    def write_mask(self, operand: Operand, bit: Term) -> None:
        first = self.register(operand).first
        if first != NULL:
            self.action.writes.append((Location("mask", first), bit))

    def write_scc(self, bit: Term) -> None:
        self.action.writes.append((SCC_LOCATION, bit))

    def special(self, name: str, *args: Term) -> None:
        self.action.special, self.action.args = name, args

    def special_result(self, name: str, width: int, *args: Term) -> Term:
        """Record a special action, and return the variable for what it yields."""
        self.special(name, *args)
        self.action.moved = T.var(f"moved.{width}", width)
        return self.action.moved

    def special_words(self, name: str, count: int, *args: Term) -> Term:
        """The same for an action that yields several words, each in a variable of its own."""
        self.special(name, *args)
        self.action.moved = T.concat(*(T.var(f"moved{n}", 32) for n in range(count)))
        return self.action.moved

    def fetch(self, transfer: Transfer) -> Term:
        """Record a transfer that reads memory, and return what it reads."""
        width, position = 8 * transfer.size, len(self.action.transfers)
        self.action.transfers.append(transfer)
        if self.loaded is None:
            transfer.result = T.var(f"loaded{position}.{width}", width)
        else:
            transfer.result = self.loaded(transfer)
        return transfer.result

    def flushes(self, width: int) -> bool:
        return self.state.flush_f32 if width == 32 else self.state.flush_f16_f64

    def float(self, op: str, *args: Term, width: int | None = None, outcomes: int = 0) -> Term:
        """A float operation in the current mode."""
        mode = outcomes
        if op not in MODELESS and self.flushes(args[0].width):
            mode |= FLUSH
        if op == "fconvert" and width is not None and self.flushes(width):
            mode |= FLUSH_RESULT
        return T.floating(op, *args, mode=mode, width=width)

    def clamp(self, value: Term) -> Term:
        """A float limited to the range from 0 to 1, with 0 for a NaN."""
        zero, one = (T.const(n, value.width) for n in (0, FORMATS[value.width].power_of_two(0)))
        return self.float("fmin", self.float("fmax", value, zero), one)

    def to_nearest(self) -> "Context":
        """For an operation that ignores the rounding mode, which only the simulator can change."""
        return self

    def saturates(self) -> bool:
        """Whether a conversion to 8 bits does. Only the simulator has that mode."""
        return False

    def scale(self, value: Term) -> Term:
        """A float after the output modifier, which only the simulator has a meaning for."""
        self.refuse("omod")
        return value


Handler = Callable[[Context], None]
