"""The atomics that a chip has an instruction for, and that it does not do on all memory."""

from waveproof.specs.gcn.isa.chips import Chip, Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir.program import Atomic, Kernel, Scope, Space

_OVER_PCIE = frozenset({"add", "xchg", "cmpxchg"})


def may_reach_stack(kernel: Kernel, atomic: Atomic) -> bool:
    """A 64-bit flat atomic does nothing at a scratch address."""
    is_doubtful = atomic.may_be_private and atomic.size == 8
    return is_doubtful and kernel.has_stack


def least_remote_scope(target: Target) -> Scope:
    """From this scope up, an atomic on fine-grained remote memory goes over the bus."""
    return Scope.SYSTEM if target.has(Feature.AGENT_REMOTE_ATOMICS) else Scope.THREAD


def may_cross_bus(least: Scope, atomic: Atomic) -> bool:
    """Whether it may have to go over PCIe, which has no such operation."""
    return atomic.may_be_remote and atomic.operation not in _OVER_PCIE and atomic.scope >= least


def always_flushes(operation: str, size: int, space: Space, chip: Chip) -> bool:
    is_sum = (operation, size) == ("fadd", 4) and space != Space.LOCAL
    return is_sum and chip.has(Feature.FLUSHING_ATOMICS)


def flushes_unasked(kernel: Kernel, atomic: Atomic, target: Target) -> bool:
    """Whether the chip's instruction loses subnormals that the IR keeps."""
    is_allowed = kernel.flush_f32 or atomic.may_flush
    return not is_allowed and always_flushes(
        atomic.operation, atomic.size, atomic.space, target.chip
    )


def float_atomic_fails(kernel: Kernel, atomic: Atomic, target: Target) -> bool:
    """Whether the address may be one at which the chip's float atomics do nothing."""
    if atomic.may_be_private and kernel.has_stack:
        return True
    if target.has(Feature.AGENT_REMOTE_ATOMICS):
        return may_cross_bus(Scope.SYSTEM, atomic)
    return atomic.may_be_fine_grained
