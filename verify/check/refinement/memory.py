"""Matching what the machine does to memory on a path with the statements of a route.

A load is given the IR's own result at once. That is justified afterwards, by induction on the
machine's order: its address is the IR's, and just the stores that the IR has before it are done.
"""

from bisect import bisect_right, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, groupby
from typing import NamedTuple

from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.ir.program import (
    Access,
    Atomic,
    Barrier,
    Collective,
    Fence,
    Intrinsic,
    Load,
    MatrixOperation,
    Space,
    Statement,
    Store,
)
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers
from waveproof.verify.check.refinement.aliasing import Aliasing, is_plain
from waveproof.verify.check.refinement.facts import Facts
from waveproof.verify.check.refinement.failure import Failure, Misplaced, WrongValue
from waveproof.verify.check.refinement.layout import region
from waveproof.verify.check.refinement.source import Route, SourceKernel

_SMALLEST_PAGE = 256  # memory is readable or not in aligned blocks of at least this size


class Piece(NamedTuple):
    """Bytes `start` to `stop` of a transfer are those of `statement` from `start + shift` on."""

    statement: Access
    shift: int
    start: int
    stop: int


@dataclass(eq=False)
class LaneEvent:
    """A transfer, a `collective`, a result that is `recomputed`, or with none a barrier.

    Only the operands are checked of what is recomputed: inline assembly, or a copy of a collective.
    `time` is its instruction's position on the path. `operands` pairs what the lane brings to a
    collective, or has as that result, with the IR's term for that, as it was rewritten. If a
    transfer has them, they stand for its address, and for its data if it has none.
    """

    time: int
    address: int
    transfer: Transfer | None = None
    pieces: Sequence[Piece] = ()
    collective: Collective | None = None
    recomputed: Intrinsic | None = None
    operands: Sequence[tuple[Term, Term]] = ()


def cite(statement: Statement) -> str:
    return f"`{statement.source}`" if statement.source else f"statement {statement.number}"


def rule_of(meeting: Statement) -> str:
    if isinstance(meeting, Barrier):
        return "barrier"
    return "matrix" if isinstance(meeting, MatrixOperation) else "collective"


def pieces_of(source: SourceKernel, transfer: Transfer, covers: Sequence[Covers]) -> list[Piece]:
    """What the witness says that a transfer does, as far as that can be checked without a path."""
    pieces = []
    for number, shift, _ in covers:
        statement = source.statements.get(number)
        if not isinstance(statement, Access) or kind_of(statement) != transfer.kind:
            raise Failure("memory", f"statement {number} is no {transfer.kind}")
        if not can_reach(transfer, statement):
            raise Failure("memory", f"{cite(statement)} is in another address space")
        start, stop = max(0, -shift), min(transfer.size, statement.size - shift)
        is_exact = shift == 0 and statement.size == transfer.size and len(covers) == 1
        # The range check goes by the whole access, so one to a buffer is neither cut nor joined.
        if start >= stop or ((statement.ordering or statement.buffer) and not is_exact):
            raise Misplaced("memory", f"this does not have the extent of {cite(statement)}")
        pieces.append(Piece(statement, shift, start, stop))
    if not pieces:
        raise Misplaced("memory", f"this {transfer.kind} carries out no statement of the IR")
    pieces.sort(key=lambda piece: (piece.start, piece.stop))
    _check_extent(transfer, pieces)
    # LDS is aligned to the size of the access, and other memory to a word.
    natural = min(1 << (transfer.size - 1).bit_length(), 16 if transfer.space == Space.LOCAL else 4)
    if all((piece.statement.align | piece.shift) % natural for piece in pieces):
        source.has_unaligned_transfer = True
    return pieces


def can_reach(transfer: Transfer, statement: Access) -> bool:
    """A global address is also the flat address of the same byte."""
    if len(transfer.buffer) != len(statement.buffer):
        return False
    spaces = region(transfer.space), region(statement.space)
    return spaces[0] == spaces[1] or (
        spaces == (Space.FLAT, Space.GLOBAL) and not statement.ordering
    )


def kind_of(statement: Access) -> str:
    if isinstance(statement, Atomic):
        return statement.operation
    return "load" if isinstance(statement, Load) else "store"


def _check_extent(transfer: Transfer, pieces: Sequence[Piece]) -> None:
    if transfer.kind != "load" or not all(is_plain(piece.statement) for piece in pieces):
        edges = [0, *(piece.stop for piece in pieces)]
        if edges != [*(piece.start for piece in pieces), transfer.size]:
            raise Misplaced("memory", "the IR's accesses do not account for each byte once")
        return
    # What lies between two readable bytes so close together is readable too.
    first, last = transfer.size, 0
    for statement, shift, _, _ in pieces:
        align = min(statement.align, _SMALLEST_PAGE)
        first, last = (
            min(first, -shift),
            max(last, statement.size + -statement.size % align - shift),
        )
    if first > 0 or last < transfer.size:
        raise Failure("memory", "this loads bytes that are not known to be readable")


def loaded_value(source: SourceKernel, transfer: Transfer, pieces: Sequence[Piece]) -> Term:
    """The IR's results where `pieces` has them, and junk elsewhere."""
    parts, done = [], 0
    for statement, shift, start, stop in pieces:
        assert isinstance(statement, Load | Atomic)
        if start > done:
            parts.append(source.roots.junk(8 * (start - done)))
        if stop > (start := max(start, done)):
            parts.append(T.extract(statement.result, 8 * (start + shift), 8 * (stop - start)))
            done = stop
    if done < transfer.size:
        parts.append(source.roots.junk(8 * (transfer.size - done)))
    for first, second in combinations(sorted(pieces, key=lambda each: each.statement.number), 2):
        if max(first.start, second.start) < min(first.stop, second.stop):
            _identify(source, first, second)
    return T.concat(*parts)


def _identify(source: SourceKernel, first: Piece, second: Piece) -> None:
    """Two loads overlap in a transfer. Tell the prover, if the IR alone makes them equal there."""
    one, other = first.statement, second.statement
    assert isinstance(one, Load) and isinstance(other, Load)
    route, aliasing = source.within(source.block_of[one]), Aliasing(source)
    if other not in route.statements or T.add(route.value(one.address), first.shift) is not T.add(
        route.value(other.address), second.shift
    ):
        return
    low, high = sorted(map(route.statements.index, (one, other)))
    between = route.statements[low + 1 : high]
    if all(aliasing.commute(s, one, route) or aliasing.commute(s, other, route) for s in between):
        start, stop = max(first.start, second.start), min(first.stop, second.stop)
        part = T.extract(one.result, 8 * (start + first.shift), 8 * (stop - start))
        source.prover.identify(other.result, 8 * (start + second.shift), part)


class Matcher:
    """Checks the events of one machine path against one route."""

    def __init__(self, aliasing: Aliasing, route: Route, facts: Facts) -> None:
        self.aliasing = aliasing
        self.route = route
        self.facts = facts
        self.prover = route.source.prover
        self.position = {statement: n for n, statement in enumerate(route.statements)}
        self.done: dict[Statement, list[LaneEvent]] = {}

    def match(self, events: Sequence[LaneEvent]) -> dict[Statement, list[LaneEvent]]:
        """The events that carry out each statement. Fences are left to the caller."""
        barriers = (each for each in self.route.statements if isinstance(each, Barrier))
        spans: dict[Statement, list[tuple[int, int]]] = {}
        for event in events:
            if event.collective is not None:
                self._check_collective(event, event.collective)
                continue
            if event.recomputed is not None:
                self._check_operands(event, event.recomputed, "value")
                continue
            if event.transfer is None:
                if (barrier := next(barriers, None)) is None:
                    raise Failure("barrier", "the IR has no barrier here", event.address)
                self.done[barrier] = [event]
                continue
            for piece in event.pieces:
                statement, shift, start, stop = piece
                self._check_piece(event, event.transfer, piece)
                self.done.setdefault(statement, []).append(event)
                spans.setdefault(statement, []).append((start + shift, stop + shift))
        for each in self.route.statements:
            self._check_complete(each, sorted(spans.get(each, ())))
        self._check_order()
        return self.done

    def _unequal(
        self,
        kind: type[Failure],
        rule: str,
        role: str,
        found: Term,
        wanted: Term,
        statement: Statement,
        event: LaneEvent,
    ) -> Failure:
        message = f"{role} {found} was not shown to be {wanted}, for {cite(statement)}"
        failure = kind(rule, message, event.address)
        return failure.comparing(role, found, wanted, self.facts, statement, tuple(self.done))

    def _check_collective(self, event: LaneEvent, statement: Collective) -> None:
        if statement in self.done:
            message = f"a work-item that comes this way does not run {cite(statement)} again"
            raise Misplaced(rule_of(statement), message, event.address)
        self._check_operands(event, statement, rule_of(statement))
        self.done[statement] = [event]

    def _check_operands(self, event: LaneEvent, statement: Statement, rule: str) -> None:
        if statement not in self.position:
            message = f"a work-item that comes this way does not run {cite(statement)} here"
            raise Misplaced(rule, message, event.address)
        for found, operand in event.operands:
            if not self.prover.equal(found, wanted := self.route.inner(operand), self.facts):
                raise self._unequal(
                    WrongValue, rule, "the operand", found, wanted, statement, event
                )

    def _check_piece(self, event: LaneEvent, transfer: Transfer, piece: Piece) -> None:
        statement, shift, start, stop = piece

        def fail(kind: type[Failure], role: str, found: Term, wanted: Term) -> Failure:
            return self._unequal(kind, "memory", role, found, wanted, statement, event)

        if statement not in self.position:
            message = f"a work-item that comes this way does not run {cite(statement)}"
            raise Misplaced("memory", message, event.address)
        wanted = T.add(self.route.value(statement.address), shift)
        is_there = partial(self.prover.must_equal, transfer.address, wanted, self.facts)
        if event.operands:
            self._check_operands(event, statement, "memory")
        elif not (statement.is_anywhere or is_there()):
            raise fail(Failure, "the address", transfer.address, wanted)
        for found, operand in zip(transfer.buffer, statement.buffer, strict=True):
            if not self.prover.equal(found, wanted := self.route.value(operand), self.facts):
                raise fail(Failure, "the buffer's word", found, wanted)
        if isinstance(statement, Load) or (event.operands and transfer.data is None):
            return
        assert isinstance(statement, Store | Atomic) and transfer.data is not None
        operands = [(transfer.data, statement.value)]
        if isinstance(statement, Atomic) and statement.expected and transfer.expected:
            operands.append((transfer.expected, statement.expected))
        for data, value in operands:
            for low, width in _words(8 * (start + shift), 8 * (stop + shift)):
                found = T.extract(data, low - 8 * shift, width)
                if not (self._is_part(found, value, low) or self._refines(found, statement, low)):
                    wanted = self.route.value(T.extract(value, low, width))
                    raise fail(WrongValue, "the data", found, wanted)

    def _refines(self, found: Term, write: Store | Atomic, low: int) -> bool:
        """Whether each byte is the IR's where that is not poison. Alike bytes go together."""
        if write.arbitrary is None or write.arbitrary is T.const(0, write.size):
            return False
        start = 0
        bits = (T.extract(write.arbitrary, at // 8, 1) for at in range(low, low + found.width, 8))
        for is_poison, run in groupby(bits):
            part = T.extract(found, start, 8 * len(list(run)))
            facts = self.facts.also(T.not_(self.route.value(is_poison)))
            if not (facts.absurd or self._is_part(part, write.value, low + start, facts)):
                return False
            start += part.width
        return True

    def _is_part(self, found: Term, value: Term, low: int, facts: Facts | None = None) -> bool:
        """The compiler may have rewritten just these bits, their word, or the whole value."""
        word = low & -32
        extents = ((low, found.width), (word, min(32, value.width - word)), (0, value.width))
        candidates = []
        for first, width in dict.fromkeys(extent for extent in extents if extent[1] <= 64):
            rewritten = self.route.value(T.extract(value, first, width))
            candidates.append(T.extract(rewritten, low - first, found.width))
            if candidates[-1] is found:
                return True
        return any(self.prover.equal(found, each, facts or self.facts) for each in candidates)

    def _check_complete(self, statement: Statement, spans: list[tuple[int, int]]) -> None:
        if isinstance(statement, Barrier | Collective):
            if statement not in self.done:
                raise Failure(rule_of(statement), f"nothing carries out {cite(statement)}")
        elif isinstance(statement, Access):
            if isinstance(statement, Load) and is_plain(statement):
                return
            if statement.row and is_plain(statement):  # pieces of a copy may overlap
                spans = [(at, at + 1) for at in sorted({n for each in spans for n in range(*each)})]
            stops, starts = (
                [0, *(at for _, at in spans)],
                [*(at for at, _ in spans), statement.size],
            )
            if not all(map(partial(_may_skip, statement), stops, starts)):
                raise Failure("memory", f"{cite(statement)} is not carried out exactly once")

    def _check_order(self) -> None:
        """Whatever is done no later than a statement that the IR has before it must commute."""
        statements = self.route.statements
        timed = [(e.time, -self.position[s], e) for s, events in self.done.items() for e in events]
        timed.sort(key=lambda entry: entry[:2])
        loads: list[int] = []
        others: list[int] = []
        for _, negated, event in timed:
            statement = statements[position := -negated]
            is_load = isinstance(statement, Load) and is_plain(statement)
            for earlier in (others,) if is_load else (others, loads):
                for ahead in earlier[bisect_right(earlier, position) :]:
                    if not self.aliasing.commute(statement, statements[ahead], self.route):
                        message = f"{cite(statements[ahead])} does not wait for {cite(statement)}"
                        raise Failure("memory-order", message, event.address)
            insort(loads if is_load else others, position)

    def window(self, statement: Statement) -> tuple[int | None, int | None]:
        """The last event that must precede `statement` and the first that must follow, by time."""
        at = self.position[statement]
        last = max(self._times(statement, range(at - 1, -1, -1)), default=None)
        first = min(self._times(statement, range(at + 1, len(self.position))), default=None)
        if (
            isinstance(statement, Fence)
            and last is not None
            and first is not None
            and first <= last
        ):
            raise Failure("memory-order", f"an access is moved across {cite(statement)}")
        return last, first

    def _times(self, statement: Statement, outward: range) -> Iterator[int]:
        """Of the events that `statement` may not pass, up to an ordered access.

        Nothing has passed that access, as `_check_order` showed, so what lies beyond is further.
        """
        for other in map(self.route.statements.__getitem__, outward):
            if other in self.done and not self.aliasing.commute(statement, other, self.route):
                yield from (event.time for event in self.done[other])
                if isinstance(other, Access) and not is_plain(other):
                    return


def _may_skip(access: Access, start: int, stop: int) -> bool:
    """Whether there are no such bytes, or a plain store has any value for them: the old will do."""
    if start >= stop or access.arbitrary is None or not is_plain(access):
        return start == stop
    return T.extract(access.arbitrary, start, stop - start) is T.const(-1, stop - start)


def _words(low: int, high: int) -> Iterator[tuple[int, int]]:
    """A range of bits, split where words end, as first bits and widths."""
    while low < high:
        width = min(high, (low | 31) + 1) - low
        yield low, width
        low += width
