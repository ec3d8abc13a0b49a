"""The ways an opcode can be laid out in bits. The encoder and the decoder both work from these.

An opcode has a layout for each of its forms, and for each choice that changes its operands: with
or without a scalar base, returning a value or not. A layout fixes every bit that none of its fields
holds. Of those, the chip ignores the ones in `unused_fields`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import product

from waveproof.specs.gcn.encoding import formats as F
from waveproof.specs.gcn.encoding.formats import Field, Format
from waveproof.specs.gcn.encoding.places import Place, absent, place
from waveproof.specs.gcn.encoding.symbols import SDWA_SELECTS
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import EXEC, M0, NULL
from waveproof.specs.gcn.isa.opcodes import Opcode
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.terms.float_formats import MIXED_FORMATS, SMALL_FORMATS

_M0_AND_EXEC = frozenset({M0, EXEC, EXEC + 1})
_MEANS_OFF = frozenset({NULL, EXEC + 1})
# The fields that only ever name a register or a constant. Others, such as saddr, choose a mode.
_PLAIN_FIELDS = (
    *("vdst", "sdst", "vaddr", "vdata", "ssrc0", "ssrc1", "src0", "src1", "src2"),
    *("data0", "data1", "data2", "data3"),
)


@dataclass(frozen=True, eq=False)
class Layout:
    """`base` has the bits outside all fields. `size` leaves out a literal.

    `modifiers` has each one's field and the bits that it may set there. `pinned` modifiers have one
    value here, already in `base`. `halves` says where a short gfx11 instruction keeps the bits of
    `op_sel`: operand index, bit of `op_sel`, bit of the word.
    """

    form: str
    size: int
    base: int
    places: tuple[Place, ...]
    modifiers: dict[str, tuple[Field, int]] = field(default_factory=dict)
    pinned: dict[str, int] = field(default_factory=dict)
    takes_literal: bool = False
    halves: tuple[tuple[int, int, int], ...] = ()

    @cached_property
    def modifier_mask(self) -> int:
        return sum(allowed for _, allowed in self.modifiers.values())

    @cached_property
    def fixed_mask(self) -> int:
        free = self.modifier_mask
        for each in self.places:
            free |= each.mask
        for _, _, bit in self.halves:
            free |= bit
        return (1 << 8 * self.size) - 1 & ~free

    def with_bits(self, bits: int) -> Layout:
        return replace(self, base=self.base | bits)

    def pin(self, name: str, value: int) -> Layout:
        if name not in self.modifiers:
            return self
        others = {other: each for other, each in self.modifiers.items() if other != name}
        base = self.base | self.modifiers[name][0].put(value)
        return replace(
            self, base=base, modifiers=others, pinned=self.pinned | ({name: value} if value else {})
        )

    def change(
        self,
        name: str,
        at: Field | None = None,
        *,
        barred: frozenset[int] | None = None,
        **slot: int | str,
    ) -> Layout:
        """With the operand of that field name moved, or with other properties of its slot."""

        def changed(old: Place) -> Place:
            new = replace(old.slot, **slot)  # type: ignore[arg-type]
            return place(new, at or old.field, old.isa, old.barred if barred is None else barred)

        return replace(
            self, places=tuple(changed(p) if p.slot.field == name else p for p in self.places)
        )

    def without(self, name: str) -> Layout:
        """With the operand of that field name `off`."""
        places = tuple(absent(p.slot, p.isa) if p.slot.field == name else p for p in self.places)
        return replace(self, places=places)


def plain_layout(opcode: Opcode, format: Format, number: int, form: str = "") -> Layout:
    """Each operand and modifier of the opcode in the format's field of the same name."""
    slots = [
        replace(slot, accepts=slot.accepts.replace("n", "").replace("va", "v"))
        for slot in opcode.operands
    ]
    layout = Layout(
        form,
        format.size,
        format.prefix | format.opcode.put(number) | format.filler[0].put(format.filler[1]),
        tuple(place(slot, format.operands[slot.field], opcode.isa) for slot in slots),
        _allowed(format.modifiers, opcode.modifiers | dict.fromkeys(opcode.required, 1)),
        takes_literal=format.takes_literal,
    )
    if opcode.name in ("v_readlane_b32", "v_readfirstlane_b32"):
        layout = layout.change("sdst", barred=frozenset({M0}))
    for index, slot in enumerate(slots):
        if opcode.inline_only >> index & 1:
            layout = layout.change(slot.field, barred=frozenset({F.LITERAL_CODE}))
    for name in opcode.required:
        layout = layout.pin(name, 1)
    return layout


def _allowed(fields: dict[str, Field], allowed: dict[str, int]) -> dict[str, tuple[Field, int]]:
    return {
        name: (at, at.spread(allowed[name])) for name, at in fields.items() if allowed.get(name)
    }


def split_halves(layout: Layout) -> Layout:
    """A short gfx11 instruction takes bit 7 of a 16-bit VGPR operand to mean the high half."""
    halves = []
    for index, each in enumerate(layout.places):
        if each.slot.has_halves:
            ((low, width),) = each.field.pieces
            halves.append((index, each.slot.modifier_bit, 1 << low + 7))
            if width == 8:
                layout = layout.change(each.slot.field, each.field._replace(pieces=((low, 7),)))
    return replace(layout, halves=tuple(halves))


def _float_sources(opcode: Opcode) -> int:
    """The sources that take `neg` and `abs`."""
    if "e64" in opcode.forms:
        return opcode.modifiers.get("neg", 0)
    return sum(slot.modifier_bit for slot in opcode.sources if slot.is_float)


def _sdwa(opcode: Opcode, short: Layout) -> Iterator[Layout]:
    sources = sum(slot.modifier_bit for slot in opcode.sources) & 3
    floats = _float_sources(opcode)
    allowed = {"neg": floats, "abs": floats, "sext": sources & ~floats, "src0_sel": -1}
    allowed["src1_sel"] = -1 if sources & 2 else 0
    if opcode.format != "vopc":
        allowed |= {"clamp": -1, "dst_sel": -1, "dst_unused": -1}
        allowed["omod"] = -1 if opcode.operands[0].is_float else 0
    modifiers = _allowed(F.SDWA_MODIFIERS, allowed)
    layout = replace(short, form="sdwa", size=8, modifiers=modifiers, takes_literal=False)
    layout = layout.with_bits(F.SDWA_CODE)
    if opcode.name.endswith(("_fp8", "_bf8")):  # these always write the whole destination
        whole = layout.pin("dst_sel", SDWA_SELECTS.index("DWORD")).pin("dst_unused", 0)
        layout = replace(whole, pinned={})
    for name, at in F.SDWA_OPERANDS.items():
        layout = layout.change(name, at)
    yield layout
    if opcode.format == "vopc" and opcode.destinations:
        yield layout.change("sdst", F.SDWA_MASK).with_bits(F.SDWA_HAS_MASK.mask)


def _dpp(opcode: Opcode, plain: Layout, source: Field) -> Iterator[Layout]:
    """DPP and DPP8 over a short or a long instruction, whose first source lies in `source`."""
    start, is_short = 8 * plain.size, plain.form == "e32"
    prefix = "" if is_short else "e64_"
    layout = replace(plain, size=plain.size + 4, takes_literal=False)
    layout = layout.change("src0", F.vgpr(start), accepts="v")
    if is_short or not opcode.isa.has(Feature.SCALAR_DPP_SOURCE):
        layout = layout.change("src1", accepts="v")
    fields = F.dpp_modifiers(start)
    allowed = dict.fromkeys(fields, -1)
    allowed["neg"] = allowed["abs"] = _float_sources(opcode) if is_short else 0
    allowed["fi"] = -1 if "dpp8" in opcode.forms or not is_short else 0
    modifiers = layout.modifiers | _allowed(fields, allowed)
    yield replace(layout, form=prefix + "dpp", modifiers=modifiers).with_bits(
        source.put(F.DPP_CODE)
    )
    if prefix + "dpp8" in opcode.forms:
        lanes = _allowed({"dpp8": F.bits(start + 8, 24)}, {"dpp8": -1})
        layout = replace(layout, form=prefix + "dpp8", modifiers=layout.modifiers | lanes)
        yield layout.with_bits(source.put(F.DPP8_CODE))
        yield replace(layout, pinned=layout.pinned | {"fi": 1}).with_bits(
            source.put(F.DPP8_FETCH_CODE)
        )


def _mixed_precision(layout: Layout) -> Iterator[Layout]:
    """`op_sel_hi` says which sources are f16, and so what their inline constants are."""
    for narrow in range(8):
        variant = layout.pin("op_sel_hi", narrow)
        for source in range(3):
            variant = variant.change(
                f"src{source}", type="pk_f16" if narrow >> source & 1 else "f32"
            )
        yield variant


def _mixed_formats(layout: Layout) -> Iterator[Layout]:
    """A lane has 32 elements of each factor."""
    widths = [SMALL_FORMATS[name].width for name in MIXED_FORMATS]
    for (a, a_width), (b, b_width) in product(enumerate(widths), repeat=2):
        variant = layout.pin("cbsz", a).pin("blgp", b)
        yield variant.change("src0", bits=32 * a_width).change("src1", bits=32 * b_width)


def _vector(opcode: Opcode) -> Iterator[Layout]:
    formats = opcode.isa.encoding.formats
    format, number = formats[opcode.format], opcode.number
    if "e32" in opcode.forms:
        short = plain_layout(opcode, format, number, "e32")
        yield split_halves(short)
        if "sdwa" in opcode.forms:
            yield from _sdwa(opcode, short)
        if "dpp" in opcode.forms:
            yield from map(split_halves, _dpp(opcode, short, format.operands["src0"]))
        format, number = (
            formats["vop3"],
            number + opcode.isa.encoding.long_opcode_bases[opcode.format],
        )
    if "e64" in opcode.forms:
        long = plain_layout(opcode, format, number, "e64").with_bits(opcode.fixed_bits)
        is_mixed = any(slot.type == "mix" for slot in opcode.operands)
        if Trait.MIXES_FORMATS in opcode.traits:
            yield from _mixed_formats(long)
            return
        for layout in _mixed_precision(long) if is_mixed else (long,):
            yield layout
            if "e64_dpp" in opcode.forms:
                yield from _dpp(opcode, layout, format.operands["src0"])


def _scalar_memory(opcode: Opcode, layout: Layout) -> Iterator[Layout]:
    layout = layout.change("sdst", barred=_M0_AND_EXEC).change("sdata", barred=_M0_AND_EXEC)
    encoding = opcode.isa.encoding
    if "offset" not in layout.modifiers:
        yield layout
    elif opcode.isa.has(Feature.SMEM_OFFSET_FLAGS):
        yield layout.without("soffset").with_bits(F.SMEM_HAS_OFFSET.mask)
        yield layout.pin("offset", 0).change("soffset", F.SMEM_LONE_SOFFSET)
        yield replace(layout, form="soe").with_bits(F.SMEM_HAS_OFFSET.mask | F.SMEM_HAS_BOTH.mask)
    else:
        null = encoding.formats["smem"].operands["soffset"].put(encoding.no_saddr)
        yield layout.without("soffset").with_bits(null)
        yield layout


def _flat_addresses(opcode: Opcode, layout: Layout) -> Iterator[Layout]:
    encoding = opcode.isa.encoding
    saddr = opcode.isa.encoding.formats[opcode.format].operands["saddr"]
    vector_only = layout.without("saddr").with_bits(saddr.put(encoding.no_saddr))
    both = layout.change("saddr", barred=_MEANS_OFF)
    if not opcode.operands:
        yield vector_only
    elif opcode.format == "flat":
        yield vector_only if opcode.isa.has(Feature.NULL_REGISTER) else layout
    elif opcode.format == "global":
        yield from (
            vector_only,
            both.change("vaddr", bits=32).change("saddr", barred=_MEANS_OFF | {EXEC}),
        )
    elif encoding.scratch_has_vaddr:
        has_vaddr = encoding.scratch_has_vaddr.mask
        yield from (each.with_bits(has_vaddr) for each in (vector_only, both))
        yield from (each.without("vaddr") for each in (vector_only, both))
    else:
        yield from (vector_only, both.without("vaddr"))
        if opcode.isa.has(Feature.SCRATCH_WITHOUT_ADDRESS):
            yield (
                layout.without("saddr").without("vaddr").with_bits(saddr.put(F.NO_SCRATCH_ADDRESS))
            )


def _results(opcode: Opcode, layout: Layout) -> Iterator[Layout]:
    """Where a vector memory instruction puts what it reads."""
    if opcode.is_atomic and opcode.destinations:
        yield from (layout.pin("glc", 1), layout.pin("glc", 0).without("vdst"))
        return
    yield layout.pin("lds", 0).pin("tfe", 0)
    if "lds" in layout.modifiers:
        yield layout.pin("lds", 1).pin("tfe", 0).without("vdst")
    if "tfe" in layout.modifiers:
        yield layout.pin("lds", 0).pin("tfe", 1).change("vdst", bits=opcode.operands[0].bits + 32)


def _buffer_addresses(layout: Layout) -> Iterator[Layout]:
    if "offen" not in layout.modifiers:
        yield layout
        return
    for index, offset in product((0, 1), repeat=2):
        variant = layout.pin("idxen", index).pin("offen", offset)
        yield (
            variant.change("vaddr", bits=32 * (index + offset))
            if index or offset
            else variant.without("vaddr")
        )


def _exports(layout: Layout) -> Iterator[Layout]:
    def enabling(variant: Layout, enables: int) -> Layout:
        for channel in range(4):
            if not enables >> channel & 1:
                variant = variant.without(f"data{channel}")
        return variant.with_bits(F.EXPORT_ENABLES.put(enables))

    yield from (enabling(layout.pin("compr", 0), enables) for enables in range(16))
    if "compr" in layout.modifiers:
        # Two registers hold the four channels, and each is written twice.
        first, second = (each.field for each in layout.places[1:3])
        pairs = (
            layout.pin("compr", 1)
            .change("data1", first)
            .change("data2", second)
            .change("data3", second)
        )
        yield from (enabling(pairs, enables) for enables in (0, 0x3, 0xC, 0xF))


@cache
def layouts(opcode: Opcode) -> tuple[Layout, ...]:
    """An opcode's layouts, but for images and dual issue. Of two that fit, the first wins."""
    found = _vgpr_layouts(opcode)
    either = {
        slot.field: slot.accepts.replace("v", "")
        for slot in opcode.operands
        if "va" in slot.accepts
    }
    for bit, group in F.ACCUMULATOR_BITS[opcode.format].items() if either else ():
        for layout in found:
            moved = [
                place.slot.field
                for place in layout.places
                if place.mask and place.slot.field in group and place.slot.field in either
            ]
            for name in moved:
                layout = layout.change(name, accepts=either[name])
            found += (layout.with_bits(1 << bit),) if moved else ()
    return found


def _vgpr_layouts(opcode: Opcode) -> tuple[Layout, ...]:
    if opcode.forms:
        return tuple(_vector(opcode))
    layout = plain_layout(opcode, opcode.isa.encoding.formats[opcode.format], opcode.number)
    match opcode.format:
        case "smem":
            return tuple(_scalar_memory(opcode, layout))
        case "flat" | "global" | "scratch":
            return tuple(
                each for one in _flat_addresses(opcode, layout) for each in _results(opcode, one)
            )
        case "mubuf" | "mtbuf":
            return tuple(
                each for one in _buffer_addresses(layout) for each in _results(opcode, one)
            )
        case "exp":
            return tuple(_exports(layout))
    return (layout,)


@cache
def dual_layout(opcode: Opcode, half: int) -> Layout | None:
    """The layout of the first (0) or second (1) half of a dual-issue instruction."""
    format = F.DUAL_HALVES[half]
    if opcode.dual_number is None or opcode.dual_number not in format.opcode.values:
        return None
    return plain_layout(opcode, format, opcode.dual_number, "dual")


@cache
def unused_fields(opcode: Opcode, layout: Layout) -> tuple[Field, ...]:
    """Those of operands that the format has and this layout lacks, and their `op_sel_hi`."""
    is_long = (
        layout.form.startswith("e64") and opcode.format in opcode.isa.encoding.long_opcode_bases
    )
    format = opcode.isa.encoding.formats["vop3" if is_long else opcode.format]
    present = {each.slot.field for each in layout.places if each.mask}
    fields = [format.operands.get(name) for name in _PLAIN_FIELDS if name not in present]
    fields.append(format.filler[0])
    if opcode.name == "buffer_wbl2":  # llc sets these on gfx90a too, where they select nothing
        fields += [format.modifiers["glc"], format.modifiers["sc1"]]
    if halves := format.modifiers.get("op_sel_hi"):
        lacking = (n for n in range(3) if f"src{n}" not in present)
        fields += [Field((halves.pieces[n],)) for n in lacking]
    return tuple(at for at in fields if at and at.mask and not at.mask & ~layout.fixed_mask)
