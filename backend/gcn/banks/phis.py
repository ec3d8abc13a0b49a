"""Which scalar phis take their vector mapping, because the SGPRs would spill.

All that depends on such a phi becomes a vector too. So none may lead to a use that needs a scalar.
"""

from waveproof.backend.gcn.banks.assignment import Assignment
from waveproof.backend.gcn.banks.needs import outside_needs
from waveproof.backend.gcn.banks.pressure import Pressure
from waveproof.backend.gcn.banks.table import SCALAR_BANKS, SGPR, VGPR
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.ir.program import Phi
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits

_FEW_PHIS = 16  # cannot be what fills the SGPRs


def crowded_phis(banks: Assignment, known: KnownBits, target: Target) -> list[Term]:
    graph = banks.graph
    phis = [phi.result for phi in graph.incoming if banks.home(phi.result) is SGPR]
    if len(phis) <= _FEW_PHIS:
        return []
    pressure, needed = Pressure(banks, target), _needed_as_scalars(banks, known)
    found = []
    for root in phis:
        loop = graph.flow.loop_of[graph.block[root]]
        if loop is not None and root.width > 1 and root not in needed:
            span = range(loop.first, loop.last + 1)
            if pressure.spills(SGPR, span) and not pressure.spills(VGPR, span):
                pressure.move(root, SGPR, VGPR, span)
                found.append(root)
    return found


def _needed_as_scalars(banks: Assignment, known: KnownBits) -> set[Term]:
    graph = banks.graph
    work = [
        term
        for term, needs in outside_needs(banks, known, with_phis=False).items()
        if any(need.relies or need.bank in SCALAR_BANKS for need in needs)
    ]
    work += filter(banks.choices.__contains__, graph.conditions.values())
    needed: set[Term] = set()
    while work:
        if (term := work.pop()) not in needed:
            needed.add(term)
            work += term.args
            if isinstance(phi := graph.definitions.get(term), Phi):
                work += (value for values in graph.incoming[phi].values() for value in values)
    return needed
