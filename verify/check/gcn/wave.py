"""What holds of the wave as a whole: where exec is not empty, and that it cannot spin for ever."""

from functools import lru_cache
from heapq import heappop, heappush
from typing import Protocol, final

from waveproof.specs.gcn.isa.instruction import EXEC, NULL, Constant, Instruction, Operand, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import WHOLE_WAVE, Trait
from waveproof.specs.gcn.meaning import mask_writes
from waveproof.specs.gcn.timing import footprint
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.registers import lane_cell
from waveproof.verify.check.refinement.failure import Failure

# The cells of lane masks in which some bit is set.
Masks = frozenset[tuple[int, ...]]


class MaskAnalysis(Protocol):
    """A forward analysis of which lane masks are not empty."""

    def meet(self, first: Masks, second: Masks) -> Masks: ...

    def after(self, use: footprint.Footprint, masks: Masks) -> Masks: ...


def cells_of(first: int, code: Code) -> tuple[int, ...]:
    return tuple(range(first, first + code.target.mask_size))


@final
class SingleMasks:
    """The `MaskAnalysis` that follows each mask by itself, through copies and supersets."""

    def __init__(self, code: Code) -> None:
        self._code = code

    def meet(self, first: Masks, second: Masks) -> Masks:
        return first & second

    def after(self, use: footprint.Footprint, masks: Masks) -> Masks:
        if not use.writes & self._code.cell_bits:
            return masks
        inst = use.instruction
        if (move := _cell_move(inst, self._code.target.wave_size)) is not None:
            source, destination = move
            kept = {mask for mask in masks if destination not in mask}
            moved = {
                tuple(destination if cell == source else cell for cell in mask)
                for mask in masks
                if source in mask and (destination not in mask or source == destination)
            }
            return frozenset(kept | moved)
        kept = set(filter(_cells_in(use.writes & self._code.cell_bits).isdisjoint, masks))
        if has_trait(inst.name, Trait.SCALAR):
            for each in (*inst.operands[1:3], Register("s", EXEC)):
                if isinstance(each, Register) and cells_of(each.first, self._code) in masks:
                    kept.update(
                        cells_of(at, self._code) for at in self._supersets(inst, each.first)
                    )
        return frozenset(kept)

    def _supersets(self, inst: Instruction, source: int) -> list[int]:
        """The masks that `inst` writes which have every bit of `source`."""

        def bit(operand: Operand) -> Term:
            is_source = isinstance(operand, Register) and operand.first == source
            return T.TRUE if is_source else T.var(repr(operand), 1)

        writes = mask_writes(inst, self._code.target, bit) or []
        return [first for first, term in writes if term is T.TRUE]


@final
class Wave:
    """Where exec is not empty. An active lane advances at a cut or an `unrolled` loop."""

    def __init__(self, code: Code, analysis: MaskAnalysis, unrolled: frozenset[int]) -> None:
        self._code, self._analysis = code, analysis
        self._exec = cells_of(EXEC, code)
        self._leaders, self._advancing = code.leaders | unrolled, code.cuts.keys() | unrolled
        self.exec_nonzero: set[int] = set()  # before these, some lane is active on every path
        self._idle_edges: dict[int, list[int]] = {}
        self._analyze()

    def _analyze(self) -> None:
        code = self._code
        before: dict[int, Masks] = {code.entry: frozenset({self._exec})}
        queue = [code.entry]
        while queue:
            start = heappop(queue)
            if queue and queue[0] == start:
                continue
            masks = before[start]
            following: tuple[int, ...] = (start,)
            while True:
                address = following[0]
                (self.exec_nonzero.add if self._exec in masks else self.exec_nonzero.discard)(
                    address
                )
                masks = self._analysis.after(code.uses[address], masks)
                following = code.successors[address]
                if len(following) != 1 or following[0] in self._leaders:
                    break
            edges = self._idle_edges[start] = []
            for position, successor in enumerate(following):
                # The jump comes first, and then the way on.
                tested = "s_cbranch_execz" if position else "s_cbranch_execnz"
                found = masks | {self._exec} if code.instructions[address].name == tested else masks
                if successor not in self._advancing or self._exec not in found:
                    edges.append(successor)
                old = before.get(successor)
                if old is None or not old <= found:
                    before[successor] = found if old is None else self._analysis.meet(old, found)
                    if before[successor] != old:
                        heappush(queue, successor)

    def check_scalar_effects(self) -> None:
        """These act whatever exec is, and only an active lane's path shows that they should."""
        for address in sorted(self._code.uses.keys() - self.exec_nonzero):
            use = self._code.uses[address]
            name = use.instruction.name
            is_jump = self._code.has_calls and name in ("s_setpc_b64", "s_swappc_b64")
            rules = {"barrier": has_trait(name, Trait.BARRIER), "control": is_jump}
            rules["matrix"] = has_trait(name, WHOLE_WAVE)
            rules["scalar-load"] = bool(use.kinds & footprint.SMEM)
            for rule in filter(rules.get, rules):
                raise Failure(rule, "this may run with no lane active", address)

    def check_progress(self) -> None:
        """Every cycle enters a cut with a lane active, and that lane has advanced in the IR."""
        entering = dict.fromkeys(self._idle_edges, 0)
        for successors in self._idle_edges.values():
            for successor in successors:
                entering[successor] += 1
        ready = [address for address, count in entering.items() if count == 0]
        while ready:
            del entering[address := ready.pop()]
            for successor in self._idle_edges[address]:
                entering[successor] -= 1
                if entering[successor] == 0:
                    ready.append(successor)
        if entering:
            message = "the wave may go round a loop here without any work-item advancing"
            raise Failure("progress", message, min(entering))


@lru_cache(maxsize=1024)
def _cells_in(registers: int) -> frozenset[int]:
    """The cells of the registers that have a bit in this part of a footprint."""
    cells: set[int] = set()
    for number in range(registers.bit_length()):
        if registers >> number & 1:
            vgpr = number - footprint.FIRST_VGPR
            cells.update(
                range(lane_cell(vgpr, 0), lane_cell(vgpr + 1, 0)) if vgpr >= 0 else [number]
            )
    return frozenset(cells)


def _cell_move(inst: Instruction, wave_size: int) -> tuple[int, int] | None:
    """The source and destination of an instruction that copies one cell."""
    match inst.name, inst.operands:
        case "s_mov_b32", (Register(first=to), Register(first=source)) if to != NULL:
            return source, to
        case "v_readlane_b32", (Register(first=to), Register(first=vgpr), Constant(bits=lane)):
            return (lane_cell(vgpr, lane % wave_size), to) if to != NULL else None
        case "v_writelane_b32", (Register(first=vgpr), Register(first=source), Constant(bits=lane)):
            return source, lane_cell(vgpr, lane % wave_size)
    return None
