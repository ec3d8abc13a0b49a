"""The IR of an atomic that a wave's first lane does for all, as `idioms.combining` explains it.

That file follows the idiom in the code, and needs one instruction for the atomic. In the IR, the
first lane's atomic can go on to become a loop of compare-and-swap.
"""

from dataclasses import replace

from waveproof.specs.expansions.combining import add_collective, has_one_operation
from waveproof.specs.expansions.splicing import Splicer
from waveproof.specs.ir import lanes
from waveproof.specs.ir.amdgcn import count_below_lane
from waveproof.specs.ir.program import Atomic, Block, Kernel, terms_of
from waveproof.specs.terms import build as T
from waveproof.verify.check.unaided.idioms.combining import FOLD_OF, INVERSES, repeated


def may_elect(kernel: Kernel, atomic: Atomic) -> bool:
    """Only if its result is not used."""
    is_used = atomic.result in terms_of(kernel)
    return atomic.operation in FOLD_OF and has_one_operation(kernel, atomic) and not is_used


def by_elected_lane(splicer: Splicer, atomic: Atomic) -> None:
    """The lanes meet before and after, so that their other accesses stay on either side."""
    blocks, fold = splicer.blocks, FOLD_OF[atomic.operation]
    name = f"elected{splicer.new_number()}"
    low, high = T.var(f"{name}.low", 32), T.var(f"{name}.high", 32)
    add_collective(splicer, atomic, "wave.barrier")
    add_collective(splicer, atomic, "ballot", (T.TRUE,), (low, high))
    high = lanes.upper_half(high)
    rank = count_below_lane(32, high, count_below_lane(0, low, T.const(0, 32)))
    count = T.add(T.unary("popcount", low), T.unary("popcount", high))
    total = repeated(fold, atomic.value, count) if fold in INVERSES else atomic.value
    fork = len(blocks) - 1
    blocks[fork].successors, blocks[fork].condition = (fork + 1, fork + 2), T.eq(rank, 0)
    once = replace(atomic, value=total)
    blocks += [Block(name, statements=[once], successors=(fork + 2,)), Block(f"{name}.done")]
    last_blocks = (block for block in splicer.kernel.blocks if not block.successors)
    if not any(block.statements[-1:] == [atomic] for block in last_blocks):
        add_collective(splicer, atomic, "wave.barrier")
