"""Instructions made ready to run: each is decoded and described once, over variables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from waveproof.specs.errors import Error
from waveproof.specs.gcn.abi.descriptor import allocated_vectors
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.encoding.syntax import show
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import FIRST_ACCUMULATOR, Instruction
from waveproof.specs.gcn.meaning import control, describe
from waveproof.specs.gcn.meaning.actions import Action, Transfer
from waveproof.specs.gcn.meaning.integers import pieces
from waveproof.specs.gcn.timing import events
from waveproof.specs.gcn.timing.footprint import Footprint, vector_count
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Program
from waveproof.specs.terms.folding import ones
from waveproof.specs.witness import Location
from waveproof.verify.sim.gcn.meaning import HANDLERS
from waveproof.verify.sim.gcn.meaning.control import resolve_relative
from waveproof.verify.sim.gcn.modes import SKIPS_VECTORS, ModeContext, Variables, field
from waveproof.verify.sim.gcn.registers import scalar, variable
from waveproof.verify.sim.gcn.rounding import function_in_mode

_VECTOR_UNITS = frozenset({"valu", "vmem", "flat", "lds", "export"})


def _words(value: Term | None) -> list[Term]:
    if value is None:
        return []
    return pieces(value, 32) if value.width > 32 else [value]


class Write(NamedTuple):
    """`kind` is `v`, `mask`, or `s` for whatever ignores exec. Only a mask has two registers."""

    kind: str
    registers: tuple[Term, ...]


class Access(NamedTuple):
    """`operands` gives the address, the words of the data, and those of the expected value."""

    transfer: Transfer
    operands: Program
    results: list[Term]
    buffer: Program | None


@dataclass(slots=True)
class PreparedInstruction:
    """Accesses come first, then `args` of a special action or a branch, and last the writes."""

    instruction: Instruction
    target: Target
    action: Action
    accesses: list[Access]
    args: Program | None
    values: Program
    writes: list[Write]
    flush_f32: bool
    footprint: Footprint
    awaits: dict[str, int]
    needs_room: dict[str, int]
    events: tuple[events.Event, ...]
    is_indexed: bool


class PreparedCode:
    """The steps of one kernel, made as they are first reached.

    `locate` gives the line of source for an address, or nothing.
    """

    def __init__(
        self, code: CodeObject, kernel: LoadedKernel, locate: Callable[[int], str] = lambda _: ""
    ) -> None:
        self._locate = locate
        self.code, self.kernel, self.target = code, kernel, kernel.target
        self.handlers = HANDLERS
        self._instructions: dict[int, Instruction] = {}
        self._steps: dict[tuple[int, int, int | None], PreparedInstruction] = {}

    def require_code(self, address: int) -> None:
        if address in self._instructions:
            return
        if address % 4 or not any(address in extent for extent in self.code.executable):
            raise Error("control leaves the code")

    def instruction(self, address: int) -> Instruction:
        if address not in self._instructions:
            self.require_code(address)
            self._instructions[address] = decode(self.code.image, address, self.target)
        return self._instructions[address]

    def place(self, address: int) -> str:
        """The instruction at `address`, for a message."""
        where = f"{self.kernel.name}{address - self.kernel.entry:+#x}"
        if line := self._locate(address):
            where += f" ({line})"
        known = self._instructions.get(address)
        return where if known is None else f"`{show(known, self.target)}` at {where}"

    def at(self, address: int, mode: int, m0: int | None = None) -> PreparedInstruction:
        """Where the step `is_indexed`, ask again with each value of m0."""
        step = self._steps.get((address, mode, m0))
        if step is None:
            step = self._steps[address, mode, m0] = self._make(self.instruction(address), mode, m0)
        return step

    def _make(self, inst: Instruction, mode: int, m0: int | None) -> PreparedInstruction:
        target = self.target
        opcode = opcodes.opcode_of(inst, target)
        if field(mode, SKIPS_VECTORS) and opcode.unit in _VECTOR_UNITS:
            skipped = Instruction("s_nop", (0,), address=inst.address, size=inst.size)
            return self._make(skipped, mode, None)
        by_mode = opcode.unit == "valu" and bool(field(mode, control.INDEXING))
        if m0 is not None and by_mode:
            inst = control.resolve_indexed(inst, opcode.destinations, m0 & ones(16))
        elif m0 is not None:
            inst = resolve_relative(inst, m0)
        footprint = opcodes.footprint_of(inst, target)
        if m0 is None:
            self._check_allocation(footprint)

        accum_offset = self.kernel.descriptor.get("accum_offset", FIRST_ACCUMULATOR)
        state, loaded = Variables(target, mode, accum_offset), list[Term]()

        def load(transfer: Transfer) -> Term:
            width = min(8 * transfer.size, 32)
            count = 8 * transfer.size // width
            loaded.extend(
                T.var(f"loaded{n}", width) for n in range(len(loaded), len(loaded) + count)
            )
            return T.concat(*loaded[-count:])

        action = describe(inst, state, load, self.handlers, ModeContext)
        values = [value for _, value in action.writes]
        args = action.args if action.condition is None else (action.condition,)
        return PreparedInstruction(
            instruction=inst,
            target=target,
            action=action,
            accesses=[_access(transfer) for transfer in action.transfers],
            args=Program(args, function_in_mode) if args else None,
            values=Program(values, function_in_mode),
            writes=[_write(state.home(place), action, target) for place, _ in action.writes],
            flush_f32=state.flush_f32,
            footprint=footprint,
            awaits=events.awaited(inst, target),
            needs_room=events.room_for(footprint, target),
            events=events.events(footprint, target),
            is_indexed=m0 is None and (by_mode or action.special == "relative"),
        )

    def _check_allocation(self, footprint: Footprint) -> None:
        counts = allocated_vectors(self.kernel.descriptor)
        for file, allocated in (counts | {"v": sum(counts.values())}).items():
            used = vector_count(footprint.reads | footprint.writes, file)
            if used > allocated:
                asked = f"{allocated} {file.upper()}GPRs that the kernel asks for"
                raise Error(f"{file}{used - 1} is beyond the {asked}")


def _access(transfer: Transfer) -> Access:
    operands = Program([transfer.address, *_words(transfer.data), *_words(transfer.expected)])
    buffer = Program(transfer.buffer) if transfer.buffer else None
    return Access(transfer, operands, _words(transfer.result), buffer)


def _write(place: Location, action: Action, target: Target) -> Write:
    if place.kind == "mask":
        return Write("mask", tuple(scalar(place.number + n) for n in range(target.mask_size)))
    obeys_exec = place.kind == "v" and action.special != "writelane"
    return Write("v" if obeys_exec else "s", (variable(place),))
