"""What a proof of an unrolled kernel is worth."""

from dataclasses import replace

from waveproof.specs.ir.program import Atomic, Kernel, Store
from waveproof.verify.refine.failure import Failure
from waveproof.verify.refine.unaided.trusted.unrolling import Unrolling
from waveproof.verify.verdict import Finding, KernelVerdict, Status


def unrolled(kernel: Kernel, trips: int) -> Unrolling:
    """A bound would show nothing of a store that no work-item gets past within it."""
    unrolling = Unrolling(kernel, trips)
    for number, block in enumerate(kernel.blocks):
        writes = any(isinstance(each, Store | Atomic) for each in block.statements)
        if writes and number not in unrolling.reached and not unrolling.is_complete:
            raise Failure("unroll", f"no work-item gets past {block.name} within {trips} trips")
    return unrolling


def bounded(proved: KernelVerdict, unrolling: Unrolling, name: str) -> KernelVerdict:
    if unrolling.is_complete:
        return proved
    message = (
        f"this holds where no work-item makes more than {unrolling.limit} trips of a loop that it"
        " might have left; `--unroll` raises the bound"
    )
    finding = Finding(Status.BOUNDED, "unroll", message, name)
    return replace(proved, status=Status.BOUNDED, findings=(finding,))
