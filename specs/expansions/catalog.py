"""Changes to a kernel's blocks that a witness may ask for by name, before anything is proved.

They are trusted, and tests run the interpreter on kernels before and after.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from waveproof.specs.assumptions import assumption
from waveproof.specs.expansions import atomics, buffers, combining
from waveproof.specs.expansions.alignment import ALIGNED_PHIS, align_phis
from waveproof.specs.expansions.splicing import Splicer, splice
from waveproof.specs.gcn.isa.atomics import may_cross_bus, may_reach_stack
from waveproof.specs.ir.program import Access, Atomic, Kernel, Load, Scope, Space, Store
from waveproof.specs.terms import build as T

_LOOPS = (assumption("atomic-loop"), assumption("atomic-loop-ends"))


class Expansion(NamedTuple):
    """`write` may replace any access that `suits` it."""

    suits: Callable[[Kernel, Access], bool]
    write: Callable[[Splicer, Any], None]
    assumptions: tuple[str, ...] = ()


def _of_atomics(wanted: Callable[[Atomic], bool]) -> Callable[[Kernel, Access], bool]:
    return lambda kernel, access: isinstance(access, Atomic) and wanted(access)


def _may_reach_stack(kernel: Kernel, access: Access) -> bool:
    return isinstance(access, Atomic) and may_reach_stack(kernel, access)


def _is_misaligned(kernel: Kernel, access: Access) -> bool:
    """An access to a buffer stays whole, since the range check would treat its pieces apart."""
    is_misaligned = access.align < min(access.size, 4)
    return isinstance(access, Load | Store) and is_misaligned and not access.buffer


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
    "flat-atomics": Expansion(_may_reach_stack, atomics.by_address_space),
    "private-atomics": Expansion(
        _of_atomics(lambda atomic: atomic.space == Space.PRIVATE), atomics.as_load_and_store
    ),
    "atomic-loops": Expansion(_of_atomics(atomics.lacks_instruction), atomics.as_loop, _LOOPS),
    **{
        f"remote-atomics-{least.name.lower()}": Expansion(
            _of_atomics(partial(may_cross_bus, least)), atomics.as_loop, _LOOPS
        )
        for least in (Scope.THREAD, Scope.SYSTEM)
    },
    # These two are as LLVM expands atomics.
    "cast-atomics": Expansion(_may_reach_stack, partial(atomics.by_address_space, casts=True)),
    "swap-loops": Expansion(
        _of_atomics(atomics.can_loop), partial(atomics.as_loop, ordering=""), _LOOPS
    ),
    "aligned-accesses": Expansion(_is_misaligned, _in_aligned_pieces),
    "combined-atomics": Expansion(
        combining.is_alike, combining.by_first_lane, (assumption("combined"),)
    ),
    "buffer-turns": Expansion(lambda kernel, access: bool(access.buffer), buffers.in_turns),
}


def assumptions_of(request: str) -> tuple[str, ...] | None:
    """None if there is no such expansion."""
    name = request.partition(":")[0]
    if name == ALIGNED_PHIS:
        return ()
    return EXPANSIONS[name].assumptions if name in EXPANSIONS else None


def suited(kernel: Kernel, name: str) -> list[Access]:
    suits = EXPANSIONS[name].suits
    return [each for each in kernel.statements if isinstance(each, Access) and suits(kernel, each)]


def expand(kernel: Kernel, request: str) -> Kernel:
    """`request` is a name, or `NAME:N,N` to keep it to the statements of these numbers.

    `aligned-phis` lists claims in their place. The kernel is never changed, and is returned itself
    if there is nothing to expand.
    """
    name, _, listed = request.partition(":")
    numbers = set(listed.split(","))
    if name == ALIGNED_PHIS:
        return align_phis(kernel, numbers)
    chosen = [each for each in suited(kernel, name) if not listed or str(each.number) in numbers]
    return splice(kernel, chosen, EXPANSIONS[name].write)
