"""The constant bus: which sources of an instruction may stay scalar, and which take a copy."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from waveproof.specs.gcn.isa.chips import Target


class OperandKind(Enum):
    VGPR = "v"
    SGPR = "s"
    MASK = "mask"  # a lane mask, which can be nowhere but in SGPRs
    INLINE = "inline"
    LITERAL = "literal"


class SourceOperand(NamedTuple):
    """A source of an instruction, as the constant bus sees it.

    Sources of equal `identity` are one read. `repair_cost` is that of a copy to a VGPR.
    """

    place: OperandKind
    identity: object
    repair_cost: int = 1
    needs_vgpr: bool = False


_WIDE_SHIFTS = frozenset({"v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64"})
_READS_VCC = frozenset({"v_div_fmas_f32", "v_div_fmas_f64"})


def bus_slots(mnemonic: str, target: Target) -> int:
    slots = 1 if mnemonic in _WIDE_SHIFTS else target.chip.constant_bus
    return slots - (mnemonic in _READS_VCC)


def map_vector_sources(
    sources: Sequence[SourceOperand], slots: int, literals: int
) -> list[OperandKind]:
    """Where each source goes. Those dearest to copy get the constant bus first."""
    places = [OperandKind.VGPR if source.needs_vgpr else source.place for source in sources]
    on_bus: dict[object, OperandKind] = {}
    wanting = [
        at for at, place in enumerate(places) if place not in (OperandKind.VGPR, OperandKind.INLINE)
    ]
    wanting.sort(key=lambda at: (places[at] is not OperandKind.MASK, -sources[at].repair_cost))
    for at in wanting:
        identity = sources[at].identity
        if identity not in on_bus and len(on_bus) < slots:
            spare_literals = literals - list(on_bus.values()).count(OperandKind.LITERAL)
            demoted = places[at] is OperandKind.LITERAL and spare_literals == 0
            on_bus[identity] = OperandKind.SGPR if demoted else places[at]
        places[at] = on_bus.get(identity, OperandKind.VGPR)
    return places


def map_scalar_sources(sources: Sequence[SourceOperand]) -> list[OperandKind]:
    """A scalar instruction has room for one literal."""
    first = next((source for source in sources if source.place is OperandKind.LITERAL), None)
    return [
        OperandKind.SGPR
        if source.place is OperandKind.LITERAL and first and source.identity != first.identity
        else source.place
        for source in sources
    ]
