"""Any launch of a kernel, as terms: the sizes, what is known of the ids, and who shares a wave."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from waveproof.specs.assumptions import assumption
from waveproof.specs.gcn.abi.hsa import hidden_arguments
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import CounterWait, Kernel, terms_of
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

SIZES = tuple(T.var(f"size.{axis}", 11) for axis in "xyz")
COUNTS = tuple(T.var(f"count.{axis}", 32) for axis in "xyz")
_MOST_ITEMS = 1 << 31  # along one axis of the grid
_PACKET_SIZES = 4
_R600_COUNTS, _R600_SIZES = 0, 24


def all_of(terms: Sequence[Term]) -> Term:
    return reduce(T.and_, terms, T.TRUE)


class Machine(NamedTuple):
    """What the chip decides.

    `drains` says whether a wait finishes the accesses to LDS, and `drains_loads` those loads from
    global memory that write to it.
    """

    wave_size: int
    permute_reach: int
    barrier_drains: bool
    drains: Callable[[CounterWait], bool]
    drains_loads: Callable[[CounterWait], bool] = lambda wait: False


class Launch:
    """`bindings` gives roots of the launch their terms, of which `facts` holds.

    Along an axis whose id the kernel never reads, there is one work-item, or one group.
    """

    def __init__(self, kernel: Kernel, machine: Machine, local_size: Sequence[int] | None) -> None:
        wave_size, read = machine.wave_size, set(terms_of(kernel))
        self.wave_size, self.permute_reach = wave_size, machine.permute_reach
        fixed = local_size or kernel.required_group_size
        is_free = [not fixed and (n == 0 or id in read) for n, id in enumerate(inputs.ITEM_ID)]
        if sum(is_free) == 1 and kernel.min_group_size == kernel.max_group_size:
            fixed, is_free = (kernel.max_group_size,), [False] * 3
        self.sizes = [
            T.zext(SIZES[n], 32) if is_free[n] else T.const((*(fixed or ()), 1, 1, 1)[n], 32)
            for n in range(3)
        ]
        one = T.const(1, 32)
        self.counts = [COUNTS[n] if id in read else one for n, id in enumerate(inputs.GROUP_ID)]
        self.assumptions = [assumption("whole-groups"), assumption("unread-axes")]
        if local_size:
            self.assumptions.append(assumption("local-size", size=" x ".join(map(str, local_size))))
        self.bindings = {inputs.WAVE_SIZE: T.const(wave_size, 32)}
        facts = []
        for ids, limits in ((inputs.ITEM_ID, self.sizes), (inputs.GROUP_ID, self.counts)):
            for id, limit in zip(ids, limits, strict=True):
                self.bindings[id] = _below(id, limit)
                facts.append(T.ult(T.zext(self.bindings[id], 32), limit))
        x, y, z = (T.zext(self.bindings[id], 32) for id in inputs.ITEM_ID)
        self.item = T.add(x, T.mul(T.add(y, T.mul(z, self.sizes[1])), self.sizes[0]))
        self.wave = T.lshr(self.item, wave_size.bit_length() - 1)
        self.bindings[inputs.LANE_ID] = T.extract(T.and_(self.item, wave_size - 1), 0, 6)
        self.bindings[inputs.WAVE_ID] = T.extract(self.wave, 0, inputs.WAVE_ID.width)
        total = reduce(T.mul, self.sizes)
        facts += [T.ult(size, kernel.max_group_size + 1) for size in (*self.sizes, total)]
        facts.append(T.ult(T.const(kernel.min_group_size - 1, 32), total))
        for size, count in zip(self.sizes, self.counts, strict=True):
            facts.append(T.ult(count, _MOST_ITEMS // (size.value if size.op == "const" else 1) + 1))
        self.facts = all_of(facts)
        self._bind_segments(kernel)

    @property
    def is_flat(self) -> bool:
        return all(size is T.const(1, 32) for size in self.sizes[1:])

    def _bind_segments(self, kernel: Kernel) -> None:
        hidden = {
            kind: kernel.hidden_offset + row.offset
            for kind, row in hidden_arguments(kernel).items()
        }
        for n, axis in enumerate("xyz"):
            size, count = self.sizes[n], self.counts[n]
            if kernel.pointer_bits == 32:
                self._put("kernarg", _R600_COUNTS + 4 * n, count)
                self._put("kernarg", _R600_SIZES + 4 * n, size)
                continue
            self._put("dispatch", _PACKET_SIZES + 2 * n, T.extract(size, 0, 16))
            fields = {
                "block_count": count,
                "group_size": T.extract(size, 0, 16),
                "remainder": T.const(0, 16),
            }
            for name, value in fields.items():
                if (offset := hidden.get(f"hidden_{name}_{axis}")) is not None:
                    self._put("kernarg", offset, value)

    def _put(self, segment: str, offset: int, value: Term) -> None:
        root = inputs.segment_word(segment, offset & ~3)
        if value.width == 16:
            other = T.extract(self.bindings.get(root, root), 0 if offset & 2 else 16, 16)
            value = T.concat(other, value) if offset & 2 else T.concat(value, other)
        self.bindings[root] = value


def _below(id: Term, limit: Term) -> Term:
    """`id` without the bits that cannot be set."""
    if limit.op != "const":
        return id
    length = (limit.value - 1).bit_length()
    return T.zext(T.extract(id, 0, length), id.width) if length else T.const(0, id.width)
