"""Changes to a kernel's blocks that a witness may ask for by name, before anything is proved.

They are trusted, and tests run the interpreter on kernels before and after.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from waveproof.specs.assumptions import assumption
from waveproof.specs.expansions import atomics
from waveproof.specs.expansions.splicing import Splicer, splice
from waveproof.specs.gcn.isa.atomics import may_cross_bus, may_reach_stack
from waveproof.specs.ir.program import Atomic, Kernel, Load, Scope, Space, Store
from waveproof.specs.terms import build as T

_LOOPS = (assumption("atomic-loop"), assumption("atomic-loop-ends"))


class Expansion(NamedTuple):
    """`apply` returns its argument if there is nothing to expand, and never changes it."""

    apply: Callable[[Kernel], Kernel]
    assumptions: tuple[str, ...] = ()


def _atomics(
    wanted: Callable[[Atomic], bool], write: Callable[[Splicer, Atomic], None], kernel: Kernel
) -> Kernel:
    chosen = [each for each in kernel.statements if isinstance(each, Atomic) and wanted(each)]
    return splice(kernel, chosen, write)


def _test_for_stack(kernel: Kernel) -> Kernel:
    return _atomics(partial(may_reach_stack, kernel), atomics.by_address_space, kernel)


def _loops(wanted: Callable[[Atomic], bool]) -> Expansion:
    return Expansion(partial(_atomics, wanted, atomics.as_loop), _LOOPS)


def _align_accesses(kernel: Kernel) -> Kernel:
    accesses = (each for each in kernel.statements if isinstance(each, Load | Store))
    return splice(kernel, [a for a in accesses if a.align < min(a.size, 4)], _in_aligned_pieces)


def _in_aligned_pieces(splicer: Splicer, access: Load | Store) -> None:
    block, parts = splicer.blocks[-1], []
    for start in range(0, access.size, access.align):
        size, address = min(access.align, access.size - start), T.add(access.address, start)
        fields = splicer.like(access, address=address, size=size, nontemporal=access.nontemporal)
        if isinstance(access, Store):
            value = T.extract(access.value, 8 * start, 8 * size)
            block.statements.append(Store(**fields, value=value))
        else:
            parts.append(T.var(f"{access.result.name}.at{start}", 8 * size))
            block.statements.append(Load(**fields, result=parts[-1], invariant=access.invariant))
    if isinstance(access, Load):
        here = len(splicer.blocks) - 1
        splicer.join(f"{block.name}.loaded", access.result, {here: T.concat(*parts)})


EXPANSIONS: dict[str, Expansion] = {
    "flat-atomics": Expansion(_test_for_stack),
    "private-atomics": Expansion(
        partial(_atomics, lambda atomic: atomic.space == Space.PRIVATE, atomics.as_load_and_store)
    ),
    "atomic-loops": _loops(atomics.lacks_instruction),
    **{
        f"remote-atomics-{least.name.lower()}": _loops(partial(may_cross_bus, least))
        for least in (Scope.THREAD, Scope.SYSTEM)
    },
    "aligned-accesses": Expansion(_align_accesses),
}
