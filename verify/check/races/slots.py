"""Private variables that only keep a value of the launch.

CLBlast keeps its index in a `volatile` one, so that a compiler saves the registers.
"""

from waveproof.specs.ir.program import Access, Kernel, Load, Space, Store, results
from waveproof.specs.terms.core import Term, postorder


def reloaded(kernel: Kernel) -> dict[Term, Term]:
    """The values of the loads that can see only one store, which the first block makes."""
    reach = (Space.PRIVATE, Space.FLAT)
    accesses = [s for s in kernel.statements if isinstance(s, Access) and s.space in reach]
    defined = {phi.result for block in kernel.blocks for phi in block.phis}
    defined.update(*map(results, kernel.statements))
    found: dict[Term, Term] = {}
    for item in (
        each for each in kernel.objects if each.space == Space.PRIVATE and not each.may_forget
    ):
        own = [each for each in accesses if each.base in (item.name, "")]
        whole = [each for each in own if (each.address, each.size) == (item.address, item.size)]
        loads = [each for each in whole if isinstance(each, Load)]
        if not loads or own[1:] != loads or not isinstance(store := whole[0], Store):
            continue
        if store in kernel.blocks[0].statements and defined.isdisjoint(postorder([store.value])):
            found |= {load.result: store.value for load in loads}
    return found
