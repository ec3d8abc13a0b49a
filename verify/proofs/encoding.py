"""Decoding inverts encoding, by parts.

An encoding is a layout's fixed bits joined with one field for each operand and modifier. So it is
enough that the fields of every layout are disjoint, that each field alone gives back what was put
in, and that the bits of one layout are never taken for another's. Each part is a finite sweep.
Image layouts are built on demand, and are covered here in their plainest shape only.
"""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import combinations

from waveproof.specs.gcn.encoding import decode, formats, layouts, places
from waveproof.specs.gcn.encoding.formats import Field
from waveproof.specs.gcn.encoding.layouts import Layout
from waveproof.specs.gcn.encoding.operands import VGPR_COUNT, Misfit, has_any_size
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import ISAS
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import NULL, Constant, Operand, Register
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.opcodes import Opcode
from waveproof.verify.proofs.framework import Proof, Refuted, Session

_LITERALS = (0, 1, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)
_WIDEST_QUICK_SWEEP = 16


def _opcodes(isa: InstructionSet) -> Iterator[Opcode]:
    for wave_size in (32, 64) if isa.has(Feature.WAVE32) else (64,):
        yield from (opcodes.find(name, isa, wave_size) for name in opcodes.names(isa))


def _layouts(isa: InstructionSet) -> Iterator[tuple[Opcode, Layout]]:
    for opcode in _opcodes(isa):
        halves = (layouts.dual_layout(opcode, half) for half in (0, 1))
        yield from ((opcode, each) for each in (*layouts.layouts(opcode), *halves) if each)


def _disjoint_fields(isa: InstructionSet, _: Session) -> None:
    for opcode, layout in _layouts(isa):
        masks = {place.slot.field: place.mask for place in layout.places}
        if layout.pinned.get("compr"):
            del masks["data1"], masks["data3"]  # the encoder checks that they repeat the others
        masks |= {name: allowed for name, (_, allowed) in layout.modifiers.items()}
        for index, _select, bit in layout.halves:
            masks[layout.places[index].slot.field] |= bit
        masks["the fixed bits"] = layout.base
        for (first, ours), (second, theirs) in combinations(masks.items(), 2):
            if ours & theirs:
                raise Refuted(
                    f"{opcode.name} {layout.form}: {first} overlaps {second} at {ours & theirs:#x}"
                )
        for name, mask in masks.items():
            if (mask & ~formats.DUAL_PARITY[1].mask) >> 8 * layout.size:
                raise Refuted(f"{opcode.name} {layout.form}: {name} lies past the end")


def _all_operands(place: places.Place) -> Iterable[Operand]:
    slot = place.slot
    if slot.accepts == "i":
        return place.values
    registers = (Register(file, first, slot.size) for file in "vsa" for first in range(VGPR_COUNT))
    literals = (Constant(slot.from_literal(word), True) for word in _LITERALS)
    return (None, *registers, *map(Constant, slot.inline_codes), *literals)


def _operands_round_trip(isa: InstructionSet, session: Session) -> None:
    """Both ways, so that no two codes mean one operand. A literal is stored whole."""
    session.note = (
        f"every register, inline constant and immediate, and {len(_LITERALS)} literal words"
    )
    for place in dict.fromkeys(place for _, layout in _layouts(isa) for place in layout.places):
        written = set()
        for operand in _all_operands(place):
            try:
                bits, literal = place.encode(operand)
            except Misfit:
                continue
            written.add(bits)
            found = place.decode(bits, literal or 0)
            if isinstance(operand, Constant) and literal is not None:
                operand = operand._replace(literal=True)
            if bits & ~place.mask or found != operand:
                raise Refuted(
                    f"{place.slot}: {operand} is encoded as {bits:#x}, which decodes to {found}"
                )
        for bits in set(map(place.field.put, place.values)) - written:
            if _decodes(place, bits):
                raise Refuted(f"{place.slot}: {bits:#x} decodes, but nothing is encoded so")


def _decodes(place: places.Place, word: int) -> bool:
    try:
        place.decode(word, 0)
    except Misfit:
        return False
    return True


@cache
def _first_lost_value(field: Field, step: int) -> int | None:
    values = (*field.values[::step], field.values[-1])
    return next((value for value in values if field.get(field.put(value)) != value), None)


def _modifiers_round_trip(isa: InstructionSet, session: Session) -> None:
    fields = {
        field: name for _, layout in _layouts(isa) for name, (field, _) in layout.modifiers.items()
    }
    for field, name in fields.items():
        is_sampled = field.width > _WIDEST_QUICK_SWEEP and not session.exhaustive
        if is_sampled:
            session.admit(f"every 257th value of the fields wider than {_WIDEST_QUICK_SWEEP} bits")
        value = _first_lost_value(field, 257 if is_sampled else 1)
        if value is not None:
            raise Refuted(f"{name}:{value} decodes to {field.get(field.put(value))}")


def _takes_over(first: Layout, second: Layout) -> bool:
    """Whether `first` fixes an operand of `second` to a code that means nothing there, or `off`."""
    for place in second.places:
        if place.mask and not place.mask & ~first.fixed_mask:
            if not _decodes(place, first.base):
                return True
            operand = place.decode(first.base, 0)
            if place.slot.field == "soffset" and isinstance(operand, Register):
                return has_any_size(operand) and operand.first == NULL
    return False


def _unambiguous(isa: InstructionSet, _: Session) -> None:
    for opcode in _opcodes(isa):
        order = decode.trial_order(opcode)
        for layout in order:
            identified = decode.identify(layout.base, isa, opcode.wave_size)
            if identified is None or identified[0] is not opcode:
                raise Refuted(
                    f"{opcode.name} {layout.form}: {layout.base:#x} is taken for another opcode"
                )
        for first, second in combinations(order, 2):
            differ = (first.base ^ second.base) & first.fixed_mask & second.fixed_mask
            if not (differ or _takes_over(first, second) or _takes_over(second, first)):
                raise Refuted(
                    f"{opcode.name}: two of its layouts match {first.base | second.base:#x}"
                )


def proofs() -> Iterable[Proof]:
    parts = (
        ("fields", _disjoint_fields, layouts.layouts),
        ("operands", _operands_round_trip, places.Place),
        ("modifiers", _modifiers_round_trip, Field),
        ("opcodes", _unambiguous, decode.identify),
    )
    for isa in ISAS:
        for name, check, subject in parts:
            yield Proof(f"encoding/{isa.name}/{name}", partial(check, isa), subject, "exhaustive")
