"""The wave's control flow: exec masks and branches, as the `WavePlan` has them.

Each stop has a head, which gathers the lanes that wait there and skips on if there are none, and
a block's stop has a body after that. So a body runs with some lane active, unless it is harmless
and too short to be worth skipping.
"""

from waveproof.backend.gcn.banks.assignment import is_compare
from waveproof.backend.gcn.divergence.waves import Stop
from waveproof.backend.gcn.mir.machine import MachineBlock, Op, Word, words
from waveproof.backend.gcn.rules.rule import Unit
from waveproof.backend.gcn.select.selector import Selector
from waveproof.backend.passes.flow import Dominators
from waveproof.specs.gcn.isa.instruction import Constant, Register
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_MOST_COMPARES = 12
_SHORT_BODY = 10


class MaskLowering:
    """Lays out the machine blocks of a wave plan, and adds their mask and branch code."""

    def __init__(self, selector: Selector) -> None:
        self.selector, self.values = selector, selector.values
        self.function, self.graph = selector.function, selector.graph
        self.plan = self.values.uniformity.plan
        self.end = self.plan.stops[-1]
        self.heads = {stop: MachineBlock(f"head{stop.position}") for stop in self.plan.stops}
        self.exits: dict[Stop, MachineBlock] = {}
        self.masks: dict[Stop, Register] = {}
        self.saves: dict[Stop, list[Stop]] = {}
        self.first_parker: dict[Stop, Stop] = {}
        self.cleared: set[Stop] = set()

    def run(self) -> None:
        for stop in self.plan.stops:
            self._connect(stop)
        self._start_masks()
        for stop in self.plan.stops:
            self._fill_head(stop)
            if stop.block is not None:
                self._close_body(stop, stop.block)

    def drop_short_skips(self) -> None:
        """A few instructions run faster with no lane active than a branch over them would."""
        for stop in self.plan.stops:
            if stop.block is None or not stop.may_be_empty or stop in self.saves:
                continue
            head, body = self.heads[stop], self._body(stop.block)
            guarded = all(t.may_be_empty or t.restored_from or t is self.end for t in stop.direct)
            is_short = len(body.all_ops()) - len(body.opening) <= _SHORT_BODY
            is_pure = not any(each.statements or each.latency for each in body.bundles)
            is_pure &= not any(op.covers for op in body.all_ops())
            loop = self.graph.flow.loop_of[stop.block]
            starts_loop = loop is not None and loop.header == stop.block
            if guarded and is_short and is_pure and len(stop.direct) < 2 and not starts_loop:
                head.closing.pop()
                head.target = None

    def _body(self, block: int) -> MachineBlock:
        return self.values.builders[block].block

    def _connect(self, stop: Stop) -> None:
        """Lay out the stop's blocks and their edges, still without code."""
        head, blocks = self.heads[stop], self.function.blocks
        blocks.append(head)
        if stop is self.end:
            head.falls_through = False
            return
        assert stop.skip is not None and stop.next_waiting is not None
        onward = stop.direct[0] if stop.direct else stop.next_waiting
        if stop.repeats is not None:
            head.target = self._body(stop.repeats.header)
            head.falls_through = stop.may_be_empty
        else:
            assert stop.block is not None
            body = self._body(stop.block)
            blocks.append(body)
            body.lane_successors = [
                self._body(target)
                for target in self.graph.flow.successors[stop.block]
                if self.plan.target(stop.block, target) is not self.end
            ]
            head.target = self.heads[stop.skip] if stop.may_be_empty else None
            body.target = self.heads[stop.direct[1]] if len(stop.direct) == 2 else None
        leaving = MachineBlock(f"exit{stop.position}", target=self.heads[onward])
        leaving.falls_through = False
        leaving.closing.append(self.function.op("s_branch", 0))
        blocks.append(leaving)

    def _start_masks(self) -> None:
        """Give each stop where lanes wait a mask, set on every path before any lane parks."""
        blocks = self.function.blocks
        index = {block: at for at, block in enumerate(blocks)}
        predecessors: list[list[int]] = [[] for _ in blocks]
        for block, successors in self.function.wave_successors().items():
            for successor in successors:
                predecessors[index[successor]].append(index[block])
        dominators = Dominators(range(len(blocks)), predecessors)
        spans = {
            range(index[self._body(loop.header)], index[self.heads[end]] + 1)
            for loop, end in self.plan.loop_end.items()
        }
        for stop in self.plan.stops[:-1]:
            if not stop.parkers:
                continue
            mask = self.masks[stop] = self.function.new_mask()
            self.function.wave_masks.update(word.first for word in words(mask))
            self.function.variables.add(mask.first)
            is_saved = stop.restored_from is not None
            self.function.meaning[mask.first] = [("mask", T.const(is_saved, 1))]
            if stop.restored_from is not None:
                self.saves.setdefault(stop.restored_from, []).append(stop)
                continue
            head = index[self.heads[stop]]
            parkers = {index[self.heads[parker]] + 1: parker for parker in stop.parkers}
            start = dominators.common(dominators.parent[head], *parkers)
            while any(start in span and head not in span for span in spans):
                start = dominators.parent[start]
            if start in parkers:
                self.first_parker[stop] = parkers[start]
            else:
                blocks[start].opening.append(self._move(mask, Constant(0)))
            if any(head in span and start not in span for span in spans):
                self.cleared.add(stop)

    def _move(self, destination: Register, source: Word) -> Op:
        return self.function.op("s_mov_b{mask}", destination, source)

    def _fill_head(self, stop: Stop) -> None:
        function, ops = self.function, self.heads[stop].closing
        if stop is self.end:
            ops += [*function.epilogue, function.op("s_endpgm")]
            return
        if stop in self.masks:
            if self._adds_lanes(stop):
                ops.append(
                    function.op("s_or_b{mask}", function.exec, function.exec, self.masks[stop])
                )
            else:
                ops.append(self._move(function.exec, self.masks[stop]))
            if stop in self.cleared:
                ops.append(self._move(self.masks[stop], Constant(0)))
        if stop.repeats is not None:
            ops.append(function.op("s_cbranch_execnz" if stop.may_be_empty else "s_branch", 0))
        elif stop.may_be_empty:
            ops.append(function.op("s_cbranch_execz", 0))

    def _adds_lanes(self, stop: Stop) -> bool:
        """Whether the head keeps the lanes that are active, so that others must be taken out."""
        return stop.entered_directly and stop.restored_from is None and stop is not self.end

    def _close_body(self, stop: Stop, block: int) -> None:
        function, ops = self.function, self._body(block).closing
        saves = [self.masks[join] for join in self.saves.get(stop, ())]
        tail: list[Op] = []
        if len(stop.direct) == 2:
            tail = self._scalar_branch(stop, block)
        elif stop.splits:
            tail = self._split(stop, block, saves)
        elif stop.parked:
            tail = self._park(stop, stop.parked[0], "s_mov_b{mask}")
        assert stop.next_waiting is not None
        if not stop.direct and self._adds_lanes(stop.next_waiting):
            tail.append(self._move(function.exec, Constant(0)))
        ops += [self._move(mask, function.exec) for mask in saves] + tail

    def _is_first_successor(self, target: Stop, block: int) -> bool:
        return self.plan.target(block, self.graph.flow.successors[block][0]) is target

    def _scalar_branch(self, stop: Stop, block: int) -> list[Op]:
        condition, taken = (
            self.graph.conditions[block],
            self._is_first_successor(stop.direct[1], block),
        )
        if T.is_not(condition):
            condition, taken = condition.args[0], not taken
        branch = self.function.op(f"s_cbranch_scc{int(taken)}", 0)
        return [*self.selector.condition(condition, block), branch]

    def _split(self, stop: Stop, block: int, saves: list[Register]) -> list[Op]:
        function = self.function
        near, far = stop.direct + stop.parked
        if stop.direct and not self._needs_mask(far):
            compares = self._conjuncts(block, self._is_first_successor(near, block))
            if compares and (narrowing := self.selector.narrow_exec(compares, block)):
                return narrowing
        mask, near_holds = self._condition(block, self._is_first_successor(near, block))
        keep, drop = ("and", "and_not1") if near_holds else ("and_not1", "and")
        ops = self._park(stop, far, f"s_{drop}_b{{mask}}", mask)
        if not stop.direct:
            return ops + self._park(stop, near, f"s_{keep}_b{{mask}}", mask)
        if saves and near_holds:
            return [*ops, function.op("s_and_saveexec_b{mask}", saves.pop(), mask)]
        return [*ops, function.op(f"s_{keep}_b{{mask}}", function.exec, function.exec, mask)]

    def _needs_mask(self, target: Stop) -> bool:
        return target is not self.end and target.restored_from is None

    def _conjuncts(self, block: int, wanted: bool) -> list[Term] | None:
        """Vector compares, needed by nothing else, that all hold just where the branch does."""
        graph, found = self.graph, []
        work = [(graph.conditions[block], wanted)]
        for term, holds in work:
            is_private = graph.block[term] == block and graph.use_count(term) == 1
            if not is_private or len(work) > _MOST_COMPARES:
                return None
            if T.is_not(term):
                work.append((term.args[0], not holds))
            elif term.op == ("and" if holds else "or"):
                work += [(arg, holds) for arg in term.args]
            elif is_compare(term) and self.values.banks.unit(term) is Unit.VECTOR:
                found.append(term if holds else T.not_(term))
            else:
                return None
        return found

    def _condition(self, block: int, wanted: bool) -> tuple[Word, bool]:
        """The branch's mask, and whether it is set where the condition equals `wanted`."""
        condition: Term = self.graph.conditions[block]
        values = self.values
        is_private = self.graph.block[condition] == block and self.graph.use_count(condition) == 1
        if not wanted and is_private and is_compare(condition):
            opposite = T.not_(condition)
            if not T.is_not(opposite) or condition.op != "extract":
                return values.derive(opposite, block, values.banks.unit(condition)), True
        if T.is_not(condition) and not is_compare(condition):
            condition, wanted = condition.args[0], not wanted
        return values.builders[block].register("s", values.mask(condition, block)), wanted

    def _park(self, stop: Stop, target: Stop, name: str, *others: Word) -> list[Op]:
        """Add the lanes that `name` makes of exec and `others` to those that wait at `target`."""
        function = self.function
        if not self._needs_mask(target):
            return []
        mask = self.masks[target]
        if self.first_parker.get(target) is stop:
            return [function.op(name, mask, function.exec, *others)]
        lanes = function.new_mask() if others else function.exec
        ops = [function.op(name, lanes, function.exec, *others)] if others else []
        return [*ops, function.op("s_or_b{mask}", mask, mask, lanes)]
