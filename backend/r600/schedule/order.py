"""A block's operations in one sequence that needs few registers, and what depends on what.

The scheduler may run an operation ahead of its place in this sequence only while there is room,
so it can never be left without a way forward.
"""

import itertools
from collections.abc import Iterable

from waveproof.backend.r600.machine import Code, Op, Value


class Order:
    """A block's operations in sequence. `pressure[n]` values are live just after `ops[n]`."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.reads = {op: list(dict.fromkeys(op.reads())) for op in code.ops}
        makers = {v: op for op in code.ops for v in op.results if v and not v.is_variable}
        self.after = {
            op: list(dict.fromkeys([*op.after, *(makers[v] for v in reads if v in makers)]))
            for op, reads in self.reads.items()
        }
        self.not_before = {op: list(dict.fromkeys(op.not_before)) for op in code.ops}
        awaited = {other for op in code.ops for other in self._needs(op)}
        ends = [op for op in code.ops if op not in awaited and op is not code.test]
        if code.test:
            self.not_before[code.test] = ends.copy()
            ends.append(code.test)
        self._depth: dict[Op, int] = {}
        self.ops = self._postorder(ends)
        for op in self.ops:
            self._depth[op] = 1 + max((self._depth[other] for other in self._needs(op)), default=0)

        # As the source had it, or with nothing computed before it is called for.
        ranked = sorted((op for op in code.ops if op.rank is not None), key=lambda op: op.rank or 0)
        effects = [op for op in ranked if op.statement and not op.results and not op.pop]
        sequences = [self._postorder(roots + ends) for roots in (ranked, effects)]
        measured = [(self._pressure(ops), ops) for ops in sequences]
        self.pressure, self.ops = min(measured, key=lambda pair: max(pair[0], default=0))

    @property
    def peak(self) -> int:
        return max([len(self.code.live_in), *self.pressure])

    def _needs(self, op: Op) -> list[Op]:
        return self.after[op] + self.not_before[op]

    def _postorder(self, roots: Iterable[Op]) -> list[Op]:
        """The deepest operand first, and the result of an LDS operation straight after it."""
        done: dict[Op, None] = {}
        for root in roots:
            stack = [root]
            while stack:
                op = stack[-1]
                missing = [] if op in done else [o for o in self._needs(op) if o not in done]
                if missing:
                    stack += sorted(missing, key=lambda o: -self._depth.get(o, 0))[::-1]
                else:
                    done[stack.pop()] = None
                    if op.pop:
                        done[op.pop] = None
        return list(done)

    def _pressure(self, ops: list[Op]) -> list[int]:
        changes = [0] * len(ops)
        live: set[Value] = set(self.code.live_out)
        for position in reversed(range(len(ops))):
            op, after = ops[position], len(live)
            live.difference_update(op.results)
            live.update(self.reads[op])
            changes[position] = after - len(live)
        return list(itertools.accumulate(changes, initial=len(live)))[1:]
