"""A barrier in two halves. The proof takes the signal for all of it, and the wait for nothing."""

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.timing import footprint as F
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.refinement.failure import Failure

# A scalar load may stand between, since no barrier orders what those are allowed to read.
_NOT_BETWEEN = F.VMEM | F.DS | F.EXPORT | F.MESSAGE | F.CONTROL | F.BARRIER


def require_joined_halves(paths: Paths, target: Target) -> None:
    """Each signal leads straight to a wait of its own, past nothing that another wave can see."""
    signal, wait = target.chip.isa.barrier.instructions
    names = {address: use.instruction.name for address, use in paths.code.items()}
    joins, lonely = paths.joins(), {address for address in names if names[address] == wait}
    for start in (address for address in names if names[address] == signal):
        address = start
        while address not in lonely:
            (address,) = paths.successors[address]
            if address in joins or paths.code[address].kinds & _NOT_BETWEEN:
                raise Failure("barrier", "an access or a branch comes before its wait", start)
        lonely.remove(address)
    if lonely:
        raise Failure("barrier", "no signal comes just before this", min(lonely))
