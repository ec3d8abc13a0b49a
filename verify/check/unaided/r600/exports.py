"""An export lands at some time before the next WAIT_ACK, and after earlier ones of its kind."""

from collections.abc import Iterator
from typing import final

from waveproof.specs.ir.program import Access, Fence, Load, Space, Statement, Synchronizing
from waveproof.specs.r600 import abi
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.nesting import Nesting
from waveproof.verify.check.r600.waves import exports_under_way
from waveproof.verify.check.refinement.aliasing import is_constant, is_plain
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.layout import region
from waveproof.verify.check.refinement.memory import LaneEvent, Matcher
from waveproof.verify.check.refinement.source import SourceKernel
from waveproof.verify.check.unaided.r600.lane import Lane

_MISSING = "an earlier export may not have arrived: WAIT_ACK is missing"


@final
class Exports:
    """Checks that nothing depends on an export that may be under way."""

    def __init__(self, nesting: Nesting, source: SourceKernel) -> None:
        self._program, under_way = nesting.program, exports_under_way(nesting)
        self._under_way = {P.WORD * index: kinds for index, kinds in enumerate(under_way)}
        accesses = (each for each in source.statements.values() if isinstance(each, Access))
        self._writes = [s for s in accesses if not isinstance(s, Load) and _is_global(s)]
        waits = any(each.name == "WAIT_ACK" for each in self._program)
        for index, each in enumerate(self._program):
            if waits and isinstance(each, P.Export) and not each.acknowledged:
                raise Failure("wait", "WAIT_ACK does not wait for this export", P.WORD * index)
            fetches = each.fetches if isinstance(each, P.FetchClause) else ()
            if under_way[index] and any(one.buffer == abi.RETURN_BUFFER for one in fetches):
                raise Failure("wait", _MISSING, P.WORD * index)

    def _control(self, address: int) -> P.Control:
        return self._program[address // P.WORD]

    def check(self, lane: Lane, has_ended: bool, matcher: Matcher) -> None:
        """`matcher` has matched the lane's events."""
        for event in (each for each in lane.events if self._under_way[lane.trail[each.time]]):
            if event.transfer is None or not self._is_clear(lane, event, matcher):
                raise Failure("wait", _MISSING, event.address)
        # Other lanes' exports count here too, since a barrier or a fence may pass them on.
        is_quiet = [not self._under_way[each] for each in lane.trail]
        is_quiet.append(has_ended or not self._under_way[lane.address])
        for statement in matcher.route.statements:
            for after, until in _drains(statement, matcher, len(lane.trail)):
                if not any(is_quiet[after + 1 : until + 1]):
                    raise Failure("wait", _MISSING, (*lane.trail, lane.address)[until])

    def _is_clear(self, lane: Lane, event: LaneEvent, matcher: Matcher) -> bool:
        """Whether it is apart from each export that may be under way for this lane."""
        names = [self._control(each).name for each in lane.trail[: event.time + 1]]
        waits = [time for time, name in enumerate(names) if name == "WAIT_ACK"]
        since = (each for each in lane.events if max(waits, default=-1) < each.time < event.time)
        pending = [
            piece.statement
            for each in since
            if names[each.time] != names[-1]
            for piece in each.pieces
            if piece.statement in self._writes
        ]
        has_older = not waits and self._under_way[lane.trail[0]] - {names[-1]}
        own = (piece.statement for piece in event.pieces if _is_global(piece.statement))
        return all(
            all(matcher.aliasing.commute(access, other, matcher.route) for other in pending)
            and all(_never_conflict(matcher, access, each) for each in self._writes if has_older)
            for access in own
            if not is_constant(access)
        )


def _never_conflict(matcher: Matcher, first: Access, second: Access) -> bool:
    return is_plain(first) and is_plain(second) and matcher.aliasing.never_meet(first, second)


def _is_global(access: Access) -> bool:
    return region(access.space) == Space.GLOBAL


def _drains(statement: Statement, matcher: Matcher, end: int) -> Iterator[tuple[int, int]]:
    """The times between which, at some point, no export may be under way."""
    if not isinstance(statement, Synchronizing) or not statement.ordering:
        return
    last, first = matcher.window(statement)
    after, until = -1 if last is None else last, end if first is None else first
    if isinstance(statement, Fence):
        yield after, until
        return
    own = matcher.done[statement][0].time
    if statement.releases or statement.ordering == "seq_cst":
        yield after, own
    if statement.acquires:
        yield own, until
