"""RDNA 2."""

from dataclasses import replace

from waveproof.specs.gcn.encoding import formats as E
from waveproof.specs.gcn.encoding import symbols as S
from waveproof.specs.gcn.encoding.formats import Field, bits, changed, flags
from waveproof.specs.gcn.isa import instruction as R
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.generations.gfx9 import GFX9
from waveproof.specs.gcn.isa.instruction_set import Encoding, InstructionSet
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import citations as C
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.caches import PLAIN, CachePolicy, MemoryModel, invalidating
from waveproof.specs.gcn.timing.hazard_rows import ALWAYS, Limit, Pair, Side, fixed

_HAZARDS = (
    Pair(
        "float-atomic-denorm-mode",
        "s_denorm_mode comes too soon after a floating-point atomic",
        Side(F.VMEM, fixed(ALWAYS), Trait.ATOMIC | Trait.FLOAT),
        Side(F.ANY, fixed(ALWAYS), names=("s_denorm_mode",)),
        (Limit(F.ANY, 3), Limit(F.VALU | F.WAIT, 1)),
        citation=C.ERRATUM,
    ),
)

_OLD = GFX9.encoding.formats
_IMAGE = {"dmask": bits(8, 4), "dim": bits(3, 3)}
_IMAGE |= flags(unorm=12, glc=13, slc=25, dlc=7, r128=15, a16=62, tfe=16, lwe=17, d16=63)
_MUBUF = changed(
    _OLD["mubuf"], "lds", "tfe", slc=bits(54), dlc=bits(15), lds=bits(16), tfe=bits(55)
)
_FORMATS = {
    **_OLD,
    "smem": changed(_OLD["smem"], prefix="111101", dlc=bits(14)),
    "vop3p": replace(changed(_OLD["vop3p"], prefix="110011000"), takes_literal=True),
    "vop3": replace(changed(_OLD["vop3"], prefix="110101"), takes_literal=True),
    "vintrp": changed(_OLD["vintrp"], prefix="110010"),
    **E.flat_formats(12, bits(14, 2), flags(glc=16, slc=17, dlc=12, lds=13)),
    "mubuf": replace(_MUBUF, opcode=bits(18, 8)),
    "mtbuf": replace(changed(_OLD["mtbuf"], dlc=bits(15)), opcode=Field(((16, 3), (53, 1)))),
    "mimg": replace(_OLD["mimg"], opcode=Field(((18, 7), (0, 1))), modifiers=_IMAGE),
    "ds": replace(changed(_OLD["ds"], gds=bits(17)), opcode=bits(18, 8)),
    "exp": changed(_OLD["exp"], prefix="111110"),
}


def _is_format(data: str, number: str) -> bool:
    if data.startswith("32"):
        return number in ("UINT", "SINT", "FLOAT")
    return number != "RESERVED_6" and (number != "FLOAT" or "16" in data or "11" in data)


_PAIRS = (f"{d}_{n}" for d in S.DATA_FORMATS[1:-1] for n in S.NUMBER_FORMATS if _is_format(d, n))
_AGENT = invalidating("buffer_gl1_inv", "buffer_gl0_inv", load=CachePolicy(glc=1, dlc=1))

GFX10 = InstructionSet(
    name="gfx10",
    parent=None,
    title="RDNA 2",
    features=Feature.WAVE32
    | Feature.WGP_MODE
    | Feature.SELECTS_RANGE_CHECK
    | Feature.SHARED_VGPRS
    | Feature.NULL_REGISTER
    | Feature.SHADER_CYCLES
    | Feature.GRAPHICS
    | Feature.EARLY_RASTERIZATION
    | Feature.MEMORY_ORDERED
    | Feature.FORWARD_PROGRESS
    | Feature.VOP3_LITERAL
    | Feature.COMPARE_TO_EXEC
    | Feature.DPP_MOVES_SHIFTED
    | Feature.PERMUTES_32_LANES
    | Feature.MEMORY_CLAUSES
    | Feature.SCRATCH_WITHOUT_ADDRESS
    | Feature.UNALIGNED_SCRATCH_OFFSET_BUG,
    encoding=Encoding(
        formats=_FORMATS,
        forms=(*GFX9.encoding.forms, "dpp8"),
        long_opcode_bases={"vopc": 0, "vop2": 0x100, "vop1": 0x180, "vintrp": 0x200},
        sgprs=106,
        no_saddr=0x7D,
        scratch_has_vaddr=None,
        image_extra_words=bits(1, 2),
        image_addresses=13,
        padding=(E.S_CODE_END, 64, 3),
        unmodelled=(),
    ),
    symbols=GFX9.symbols._replace(
        registers={**GFX9.symbols.registers, "null": R.NULL},
        register_pairs={"vcc": R.VCC, "exec": R.EXEC},
        hardware_registers=S.without(GFX9.symbols.hardware_registers, 4)
        | S.prefixed("HW_REG_FLAT_SCR_", 20, "LO", "HI")
        | S.prefixed("HW_REG_", 23, "HW_ID1", "HW_ID2", "POPS_PACKER")
        | {29: "HW_REG_SHADER_CYCLES"},
        messages={**GFX9.symbols.messages, 11: "MSG_GET_DDID"},
        dpp_controls=S.without(GFX9.symbols.dpp_controls, *range(0x130, 0x140), 0x142, 0x143)
        | S.numbered(0x150, "row_share:", range(16))
        | S.numbered(0x160, "row_xmask:", range(16)),
        export_targets={**GFX9.symbols.export_targets, 16: "pos4", 20: "prim"},
        buffer_formats=("INVALID", *_PAIRS),
        aliases={"HW_REG_HW_ID": "HW_REG_HW_ID1"},
    ),
    counters=GFX9.counters._replace(
        waitcnt={**GFX9.counters.waitcnt, "lgkmcnt": bits(8, 6)},
        vector_store="vscnt",
        flat_is_ordered=True,
    ),
    hazards=_HAZARDS,
    memory_model=MemoryModel(
        group=invalidating("buffer_gl0_inv", load=CachePolicy(glc=1)),
        agent=_AGENT,
        system=_AGENT,
        volatile=(CachePolicy(glc=1, dlc=1), PLAIN),
        nontemporal=(CachePolicy(slc=1), CachePolicy(glc=1, slc=1)),
        stronger={},
    ),
    barrier=GFX9.barrier._replace(drained=()),
    scc_of_equal_maximum=(False, True),
)
