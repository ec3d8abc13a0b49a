"""An atomic addition that all lanes of a group make alike, made once by the first for them all.

That is the order in which the lanes add one after another, lowest first, with nobody in between.
"""

from dataclasses import replace
from functools import partial

from waveproof.specs.expansions.splicing import Splicer
from waveproof.specs.ir import lanes
from waveproof.specs.ir.amdgcn import count_below_lane
from waveproof.specs.ir.program import (
    Access,
    Atomic,
    Block,
    Collective,
    Kernel,
    Phi,
    Space,
    terms_of,
)
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def has_one_operation(kernel: Kernel, atomic: Atomic) -> bool:
    """Whether it orders nothing, and its operands are words that come from the launch alone."""
    if atomic.volatile or kernel.shader or (atomic.size, atomic.ordering) != (4, "monotonic"):
        return False
    shared = {item.address for item in kernel.objects if item.space != Space.PRIVATE}
    is_common = atomic.space in (Space.GLOBAL, Space.LOCAL)
    return is_common and lanes.are_alike([atomic.address, atomic.value], shared)


def is_alike(kernel: Kernel, access: Access) -> bool:
    if not isinstance(access, Atomic):
        return False
    return access.operation in ("add", "sub") and has_one_operation(kernel, access)


def add_collective(
    splicer: Splicer,
    atomic: Atomic,
    intrinsic: str,
    args: tuple[Term, ...] = (),
    results: tuple[Term, ...] = (),
) -> None:
    statement = Collective(number=splicer.new_number(), name=f"amdgcn.{intrinsic}", args=args)
    statement.results, statement.orders_memory = results, not results
    statement.source = atomic.source
    splicer.blocks[-1].statements.append(statement)


def by_first_lane(splicer: Splicer, atomic: Atomic) -> None:
    """The lanes meet before and after, so that their other accesses stay on either side."""
    blocks, name = splicer.blocks, f"sum{atomic.number}"
    add = partial(add_collective, splicer, atomic)
    low, high, old, kept, start = (T.var(f"{name}.{n}", 32) for n in range(5))
    add("wave.barrier")
    add("ballot", (T.TRUE,), (low, high))
    high = lanes.upper_half(high)
    total = T.mul(atomic.value, T.add(T.unary("popcount", low), T.unary("popcount", high)))
    lowest = T.extract(T.unary("ctz", T.concat(low, high)), 0, 32)
    fork = len(blocks) - 1
    blocks[fork].successors, blocks[fork].condition = (fork + 1, fork + 2), T.eq(lanes.LANE, lowest)
    once = replace(atomic, value=total, result=old)
    blocks += [Block(name, statements=[once], successors=(fork + 2,)), Block(f"{name}.done")]
    add("wave.barrier")
    if atomic.result in terms_of(splicer.kernel):
        blocks[-1].phis.append(Phi(kept, {fork: T.const(0, 32), fork + 1: old}))
        add("readfirstlane", (kept,), (start,))
        below = count_below_lane(32, high, count_below_lane(0, low, T.const(0, 32)))
        own = T.binary(atomic.operation, start, T.mul(atomic.value, below))
        splicer.join(f"{name}.own", atomic.result, {fork + 2: own})
