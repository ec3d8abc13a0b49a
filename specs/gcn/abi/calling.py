"""LLVM's conventions for calling a function: what it finds in registers, and what it must keep."""

from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import FIRST_ACCUMULATOR, M0, VCC
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Callee, Kernel
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Holds, Location

RETURN_ADDRESS = T.var("return.address", 64)
RETURN_REGISTER, STACK_REGISTER = 30, 32
# From gfx12 on, a wave may have up to 2 ** 26 bytes of scratch memory.
FLAT_STACK_POINTER = T.shl(T.zext(T.var("stack.flat", 17), 32), 4)

# The first SGPR of each input, and the attributes which together say that it is not passed.
_INPUTS = (
    (4, inputs.DISPATCH_POINTER, ("dispatch-ptr",)),
    (6, inputs.QUEUE_POINTER, ("queue-ptr",)),
    (8, inputs.KERNARG_POINTER, ("implicitarg-ptr",)),  # the hidden arguments come first there
    (10, inputs.DISPATCH_ID, ("dispatch-id",)),
    *(
        (12 + n, root, (f"workgroup-id-{axis}", f"cluster-id-{axis}"))
        for n, (axis, root) in enumerate(zip("xyz", inputs.GROUP_ID, strict=True))
    ),
    (15, T.var("lds.kernel", 32), ("lds-kernel-id",)),
)
ARGUMENT_VGPRS = 31
_ITEM_IDS = Location("v", ARGUMENT_VGPRS)


def callee_of(kernel: Kernel) -> Callee:
    assert kernel.callee is not None
    return kernel.callee


def has_flat_stack(kernel: Kernel, target: Target) -> bool:
    """Otherwise s[0:3] is the resource of the scratch memory, and s32 counts all lanes' bytes."""
    asks = kernel.features_on(target.chip.name).get("enable-flat-scratch", False)
    return asks or target.has(Feature.ARCHITECTED_SCRATCH)


def frame_start(kernel: Kernel, target: Target) -> Term:
    """As an address in a lane's private memory."""
    return FLAT_STACK_POINTER if has_flat_stack(kernel, target) else hsa.STACK_POINTER


def drained(target: Target) -> frozenset[str]:
    """The counters that a caller does not wait for before a call, and takes for zero after it."""
    raised = target.chip.isa.counters
    every = frozenset(raised.sizes if raised.waits else raised.waitcnt)
    return every - {raised.vector_store} | {raised.vector_load}


def _in_sgprs(first: int, value: Term) -> list[Holds]:
    words = (T.extract(value, low, 32) for low in range(0, value.width, 32))
    return [Holds(Location("s", first + n), word) for n, word in enumerate(words)]


def _is_waived(kernel: Kernel, *names: str) -> bool:
    return all(f"amdgpu-no-{name}" in kernel.attributes for name in names)


def passed_on(kernel: Kernel, target: Target) -> list[Holds]:
    """What a function gets besides its arguments, and gives to any that it calls."""
    holds = [] if has_flat_stack(kernel, target) else _in_sgprs(0, hsa.WAVE_SCRATCH_RESOURCE)
    if callee_of(kernel).is_graphics:
        return holds
    for first, root, names in _INPUTS:
        holds += [] if _is_waived(kernel, *names) else _in_sgprs(first, root)
    if not all(_is_waived(kernel, f"workitem-id-{axis}") for axis in "xyz"):
        ids = (
            T.var(f"unset.{axis}", 10) if _is_waived(kernel, f"workitem-id-{axis}") else root
            for axis, root in zip("xyz", inputs.ITEM_ID, strict=True)
        )
        holds.append(Holds(_ITEM_IDS, T.concat(*ids)))
    return holds


def argument_places(count: int, stack: int) -> list[Location]:
    """Of the words of an ordinary call's arguments, with the stack pointer at the slot `stack`."""
    last = ARGUMENT_VGPRS
    return [
        Location("v", n) if n < last else Location("slot", stack + 4 * (n - last))
        for n in range(count)
    ]


def entry_registers(kernel: Kernel, target: Target) -> list[Holds] | None:
    """What the caller provides. None if the SGPRs do not hold all the `inreg` arguments."""
    callee, is_flat, holds = (
        callee_of(kernel),
        has_flat_stack(kernel, target),
        passed_on(kernel, target),
    )
    taken = {at.number for at, _ in holds if at.kind == "s"}
    free = [n for n in range(4 * callee.is_graphics, RETURN_REGISTER) if n not in taken]
    if len(callee.scalars) > len(free):
        return None
    if target.has(Feature.IDS_IN_TRAP_REGISTERS) and not callee.is_graphics:
        holds = [each for each in holds if each.term not in inputs.GROUP_ID]
        if not any(_is_waived(kernel, f"workgroup-id-{axis}") for axis in "xyz"):
            holds += hsa.id_registers({f"system_sgpr_workgroup_id_{axis}": 1 for axis in "xyz"})
    holds += (Holds(Location("s", n), word) for n, word in zip(free, callee.scalars, strict=False))
    holds += (Holds(Location("v", n), word) for n, word in enumerate(callee.vectors))
    holds += (Holds(Location("slot", offset), word) for offset, word in callee.stack.items())
    stack = FLAT_STACK_POINTER if is_flat else hsa.scaled_stack_pointer(target)
    return [*holds, *_in_sgprs(RETURN_REGISTER, RETURN_ADDRESS), *_in_sgprs(STACK_REGISTER, stack)]


def preserved(kernel: Kernel, target: Target) -> list[Location]:
    """The registers that the caller's active lanes find as they left them, as in LLVM 22."""
    callee, last = callee_of(kernel), target.chip.sgprs
    scalars = [] if has_flat_stack(kernel, target) else [*range(4)]
    if callee.is_graphics:
        scalars += (*range(4, RETURN_REGISTER), STACK_REGISTER, 33, *range(64, last))
    else:
        scalars += (n for n in range(STACK_REGISTER, last) if n % 16 < 8 or n >= 96)
    vectors = [n for n in range(max(40, len(callee.results)), 256) if n % 16 >= 8]
    vectors += range(FIRST_ACCUMULATOR + 32, FIRST_ACCUMULATOR + 256)
    return [Location("s", n) for n in scalars] + [Location("v", n) for n in vectors]


def clobbered(kernel: Kernel, target: Target) -> list[Location]:
    """The registers that a call from an ordinary function may change. It returns through s30."""
    kept = {*preserved(kernel, target), *(Location("s", RETURN_REGISTER + n) for n in range(2))}
    scalars = (Location("s", n) for n in (*range(target.chip.sgprs), VCC, VCC + 1, M0))
    vectors = (Location("v", n) for n in range(FIRST_ACCUMULATOR + 256))
    return [place for place in (*scalars, *vectors) if place not in kept]
