"""Operations across lanes, each matched with the one instruction that carries it out.

The **group** of a collective is the work-items of a wave that reach it in the same trip of every
loop around it. An instruction gives the statement's results if the active lanes are just one group,
and each brings the IR's operands. So its results can be roots, as a load's are, and no term ever
speaks of another lane. There are three obligations:

1. Each active lane carries out that statement, once, with the IR's operands. This file makes the
   events, and they are matched like a store's data. The lane is arbitrary, so that covers every
   active lane that is read. What an inactive one holds is the machine's choice.
2. No member is missing: a lane that is parked cannot reach the statement in this trip.
3. No stranger is present: all lanes inside a loop around the statement are in one trip of it.

The last two are shown as for a barrier, once all paths have been walked.
"""

from collections.abc import Callable
from typing import NamedTuple, final

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import EXEC, Instruction, Operand, Register
from waveproof.specs.gcn.isa.matrix import carries_out, matrix_of
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import WHOLE_WAVE, Trait
from waveproof.specs.gcn.meaning import mask_writes
from waveproof.specs.gcn.meaning.actions import Action
from waveproof.specs.gcn.meaning.cross_lane import shape_of
from waveproof.specs.gcn.timing.footprint import EXEC_BITS, register_bits
from waveproof.specs.ir import lanes
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.program import (
    Collective,
    MatrixOperation,
    MatrixProduct,
    Statement,
    Transposition,
    operands,
)
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Location
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.registers import Registers
from waveproof.verify.check.refinement.failure import Failure, Unprovable
from waveproof.verify.check.refinement.memory import LaneEvent, cite
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.refinement.source import SourceKernel

Pairs = list[tuple[Term, Term]]  # what the lane brings, and what the IR wants


class _Site(NamedTuple):
    """An instruction that has just run, with junk for what it yields, and its statement.

    `args` are the statement's, as rewritten. `old` is what the first operand held before.
    """

    inst: Instruction
    action: Action
    registers: Registers
    statement: Collective
    args: list[Term]
    old: Term | None
    source: SourceKernel

    def require(self, holds: bool) -> None:
        if not holds:
            raise Failure("collective", f"this is not the operation of {cite(self.statement)}")

    def yields(self, moved: Term, replaced: Term | None = None) -> None:
        """Write again, with the result in place of `replaced`, a term over the action's `moved`."""
        junk = {moved: self.registers.junk(moved.width)}
        known = Substitution(
            self.source.roots, junk, {replaced or moved: self.statement.results[0]}
        )
        for location, term in self.action.writes:
            self.registers.write(location, known(term))

    def yields_all(self) -> None:
        """Each word that the instruction writes is a result."""
        for (location, _), result in zip(self.action.writes, self.statement.results, strict=True):
            self.registers.write(location, result)


def _gather(site: _Site) -> Pairs:
    """The instruction may go on to compute with the result, as `v_add_f32_dpp` does."""
    wave, moved = shape_of(site.registers.target), site.action.moved
    value, *controls = site.args
    keeps_any = site.statement.old_is_open and not site.inst.modifiers.get("bound_ctrl")
    if keeps_any:
        controls[-1] = T.const(0, 32)  # as the IR has it
    gather = lanes.GATHERS[INTRINSICS[site.statement.name].meaning](wave, *controls)
    site.require(site.action.special in ("gather", "readlane") and moved is not None)
    assert moved is not None
    offered, source = site.action.args
    pairs = [(source, T.and_(gather.source, wave.size - 1))]
    if site.action.special == "readlane":
        site.require(gather.reads_inactive)
        site.yields(moved)
        return [*pairs, (offered, value)]
    old = site.old or site.registers.junk(32)
    site.require(moved.width == lanes.FETCHED_WIDTH)
    site.yields(moved, gather.finish(moved, old))
    pairs.append((offered, T.concat(value, T.TRUE)))
    return pairs if gather.old is None or keeps_any else [*pairs, (old, gather.old)]


def _scatter(site: _Site) -> Pairs:
    wave, (value, address) = shape_of(site.registers.target), site.args
    site.require(site.action.special == "scatter")
    assert site.action.moved is not None
    site.yields(site.action.moved)
    wanted = value, T.and_(lanes.by_address(lanes.LANE, address, wave), wave.size - 1)
    return list(zip(site.action.args, wanted, strict=True))


def _first(site: _Site) -> Pairs:
    """A word that the scalar unit writes is every lane's, and so the first one's."""
    action = site.action
    if action.special == "readfirstlane":
        assert action.moved is not None
        site.yields(action.moved)
        return [(action.args[0], site.args[0])]
    is_scalar = has_trait(site.inst.name, Trait.SCALAR) and not action.special
    site.require(is_scalar and [location.kind for location, _ in action.writes] == ["s"])
    location, word = action.writes[0]
    site.registers.note(location, site.statement.results[0])
    return [(word, site.args[0])]


def _ballot(site: _Site) -> Pairs:
    """A mask with no bit for an inactive lane is the ballot of the bit that each lane has in it."""
    registers, target = site.registers, site.registers.target

    def idle_bit(operand: Operand) -> Term:
        is_exec = isinstance(operand, Register) and (operand.file, operand.first) == ("s", EXEC)
        return T.FALSE if is_exec else registers.junk(1)

    if has_trait(site.inst.name, Trait.SCALAR):
        idle = mask_writes(site.inst, target, idle_bit) or []
    else:
        idle = [(at.number, T.FALSE) for at, _ in site.action.writes if at.kind == "mask"]
    site.require(len(idle) == 1 and idle[0][1] is T.FALSE and not site.action.special)
    first = idle[0][0]
    for word, result in enumerate(site.statement.results[: target.mask_size]):
        registers.note(Location("s", first + word), result)
    return [(registers.read(Location("mask", first)), site.args[0])]


def counts_exec(inst: Instruction) -> bool:
    """Whether it counts bits of exec, which is the ballot of all active lanes as it stands."""
    is_count = inst.name.startswith(("v_mbcnt_", "s_bcnt1_"))
    return is_count and bool(register_bits(inst.operands[1:]) & EXEC_BITS)


def _ballot_of_all(site: _Site, before: Registers, run: Callable[[], Action]) -> Pairs:
    """The count runs again from the registers `before` it, with the words of exec known."""
    registers = site.registers
    registers.scalars, registers.vectors = before.scalars, before.vectors
    for word, result in enumerate(site.statement.results[: registers.target.mask_size]):
        registers.note(Location("s", EXEC + word), result)
    site.action.writes[:] = run().writes
    return [(T.TRUE, site.args[0])]


def _swap(site: _Site) -> Pairs:
    """It is a gather whose two results are roots, so what the lane makes of the word is shown."""
    action, (first, second, fi, bound_ctrl) = site.action, site.args
    site.require(action.special == "gather" and [at.kind for at, _ in action.writes] == ["v", "v"])
    assert action.moved is not None
    distance = lanes.SWAPS[INTRINSICS[site.statement.name].meaning]
    swap = lanes.Swap(distance, lanes.LANE, first, second)
    fetched = site.registers.junk(lanes.FETCHED_WIDTH)
    known = Substitution(site.source.roots, {action.moved: fetched})
    found = [*action.args, *(known(term) for _, term in action.writes)]
    source = T.and_(swap.source, site.registers.target.wave_size - 1)
    wanted = (
        T.concat(swap.offered, T.TRUE),
        source,
        *swap.finish(fetched, fi.value, bound_ctrl.value),
    )
    site.yields_all()
    return list(zip(found, wanted, strict=True))


def _is_matrix_operation(
    inst: Instruction, action: Action, statement: Statement, target: Target
) -> bool:
    if isinstance(statement, MatrixProduct):
        return action.special == "matrix" and carries_out(matrix_of(inst, target), statement)
    is_transposition = isinstance(statement, Transposition) and action.special == "transpose"
    return is_transposition and len(action.args) == len(operands(statement))


def _together(site: _Site) -> Pairs:
    site.require(
        _is_matrix_operation(site.inst, site.action, site.statement, site.registers.target)
    )
    site.yields_all()
    return list(zip(site.action.args, site.args, strict=True))


def _meet(site: _Site) -> Pairs:
    """Lanes that run one instruction have met, whatever it is."""
    site.require(not site.action.special)
    return []


_PRIMITIVES: dict[str, Callable[[_Site], Pairs]] = {
    **dict.fromkeys(lanes.GATHERS, _gather),
    **dict.fromkeys(lanes.SWAPS, _swap),
    "push": _scatter,
    "read-first": _first,
    "ballot": _ballot,
    "meet": _meet,
}


def _is_repeatable(statement: Collective, target: Target) -> bool:
    """Whether the operands of its group settle its results. A choice is made only once."""
    meaning = INTRINSICS[statement.name].meaning
    if meaning not in lanes.GATHERS:
        return meaning in ("push", "read-first")
    gather = lanes.GATHERS[meaning](shape_of(target), *statement.args[1:])
    return not (gather.reads_inactive or statement.old_is_open)


def _check_distinct(chosen: list[Collective]) -> None:
    if len(set(chosen)) < len(chosen):
        raise Failure("collective", "two instructions carry out one operation across lanes")


@final
class Collectives:
    """Which instruction carries out which collective. `addresses` are those of the instructions.

    The choice is made once, so lanes that come by different paths mean the same statement. At the
    `undecided` addresses it is left to `guess`, which may say that there is none.
    """

    def __init__(
        self,
        source: SourceKernel,
        code: Code,
        undecided: frozenset[int],
        guess: Callable[[Lane, Action], Collective | None],
    ) -> None:
        self._source, self._undecided, self._guess = source, set(undecided), guess
        self._code = code
        self._chosen: dict[int, Collective] = {}
        self._copies: dict[int, Collective] = {}  # a DPP move may be folded into several users
        for address in code.covers.keys() & code.instructions.keys():
            for each in code.covers[address]:
                if isinstance(statement := source.statements.get(each.statement), Collective):
                    self._chosen[address] = statement
        _check_distinct(list(self._chosen.values()))
        products = (a for a, i in code.instructions.items() if has_trait(i.name, WHOLE_WAVE))
        self.addresses = undecided.union(self._chosen, products)

    def has_one_at(self, address: int) -> bool:
        """Known once the instruction there has run."""
        return address in self._chosen or address in self._copies

    def carry_out(self, lane: Lane, inst: Instruction, run: Callable[[], Action]) -> Action:
        """`run` executes the instruction, which is at one of `addresses`."""
        source, registers = self._source, lane.registers
        destination = next(iter(inst.operands), None)
        old = None
        if isinstance(destination, Register) and destination.file == "v":
            # If nothing is known of it, the instruction must still read this very junk.
            registers.note(Location("v", destination.first), old := lane.word(destination))
        before = registers.copy() if counts_exec(inst) else None
        action = run()
        if inst.address in self._undecided:
            self._undecided.remove(inst.address)
            guessed = self._guess(lane, action)
            if guessed and action.moved and self._repeats(guessed, inst.address):
                self._copies[inst.address] = guessed
            elif guessed:
                _check_distinct([*self._chosen.values(), guessed])
                self._chosen[inst.address] = guessed
        if inst.address not in self._chosen and has_trait(inst.name, WHOLE_WAVE):
            self._chosen[inst.address] = self._likeliest_product(lane, inst, action)
        is_copy = inst.address in self._copies
        if (statement := (self._copies if is_copy else self._chosen).get(inst.address)) is None:
            return action
        args = list(map(source.replay.normal, statement.args))
        site = _Site(inst, action, registers, statement, args, old, source)
        try:
            if isinstance(statement, MatrixOperation):
                pairs = _together(site)
            elif before and INTRINSICS[statement.name].meaning == "ballot":
                pairs = _ballot_of_all(site, before, run)
            else:
                site.require(not action.transfers)
                pairs = _PRIMITIVES[INTRINSICS[statement.name].meaning](site)
        except Unsupported as error:
            raise Unprovable("unmodelled", str(error)) from None
        time = len(lane.trail) - 1
        event = LaneEvent(time, inst.address, operands=pairs)
        event.collective, event.recomputed = (None, statement) if is_copy else (statement, None)
        lane.events.append(event)
        return action

    def _repeats(self, statement: Collective, address: int) -> bool:
        """Whether just the lanes that are here have carried it out, on the only way here.

        With the same operands, another instruction then gives the same result, if it is repeatable.
        """
        code = self._code
        while len(before := code.predecessors[address]) == 1 and address not in code.leaders:
            if code.uses[address := before[0]].writes & EXEC_BITS:
                return False
            if self._chosen.get(address) is statement:
                return _is_repeatable(statement, code.target)
        return False

    def _likeliest_product(self, lane: Lane, inst: Instruction, action: Action) -> MatrixOperation:
        """With no witness, the one that has the most operands in common with the instruction."""
        source, taken, target = self._source, set(self._chosen.values()), lane.registers.target
        candidates = [
            each
            for each in source.statements.values()
            if isinstance(each, MatrixOperation)
            and each not in taken
            and _is_matrix_operation(inst, action, each, target)
        ]
        if not candidates:
            raise Failure("matrix", "this carries out no matrix operation of the IR")

        def likeness(product: MatrixOperation) -> int:
            wanted = map(source.replay.normal, product.args)
            return sum(a is b for a, b in zip(action.args, wanted, strict=True))

        return max(candidates, key=likeness)
