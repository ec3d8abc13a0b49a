"""RDNA 4. Its image instructions are not modelled."""

from dataclasses import replace

from waveproof.specs.gcn.encoding import symbols as S
from waveproof.specs.gcn.encoding.formats import (
    Format,
    bits,
    changed,
    flags,
    new_format,
    scattered,
    vgpr,
)
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.generations.gfx11 import GFX115, SINCE_RDNA3
from waveproof.specs.gcn.isa.instruction_set import Barrier, Counters, InstructionSet
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import citations as C
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.caches import NONTEMPORAL, CachePolicy, Level, MemoryModel
from waveproof.specs.gcn.timing.hazard_rows import Limit, Pair, Side, operands, writes

_WMMA_INDEX = Pair(
    "wmma-index",
    "a sparse WMMA reads the result of the one before as its indices",
    Side(F.VALU, writes(F.VECTORS), Trait.MATRIX),
    Side(F.VALU, operands(3), Trait.MATRIX | Trait.ACCUMULATES),
    (Limit(F.VALU, 1),),
    F.VALU,
    citation=C.Citation("AMD's RDNA 4 ISA guide, section 7.12.1"),
)


def _with_own_wait(pair: Pair) -> Pair:
    """An LDS direct load has a field with which it waits for the sources of earlier accesses."""
    if pair.fix != F.VM_VSRC:
        return pair
    return replace(
        pair, excused=lambda _, then, __: "wait_vm_vsrc" not in then.instruction.modifiers
    )


_OLD = GFX115.encoding.formats
_OFFSET = bits(72, 24, signed=True)
# The low bit of an atomic's `th` asks for the old value, as `glc` does on older chips.
_POLICY = {"glc": bits(52), "th": bits(52, 3), "scope": bits(50, 2)}
_SMEM = {**_OLD["smem"].operands, "offset": bits(32, 24, signed=True)}
_FLAT = {"vdst": vgpr(32), "vaddr": vgpr(64), "vdata": vgpr(55), "saddr": bits(0, 7)}
_BUFFER = {"vdst": vgpr(32), "vdata": vgpr(32), "vaddr": vgpr(64)}
_BUFFER |= {"srsrc": bits(43, 5, shift=2), "soffset": bits(0, 7)}
_ADDRESSING = flags(idxen=63, offen=62) | {"offset": bits(72, 23), **_POLICY}
_BUFFER_FORMAT = bits(55, 7)


def _flat(segment: int) -> Format:
    modifiers = {"offset": _OFFSET, **_POLICY}
    return new_format("111011", 12, bits(14, 8), _FLAT, modifiers, segment=(bits(24, 2), segment))


_FORMATS = {name: each for name, each in _OLD.items() if name not in ("mubuf", "mimg")} | {
    "smem": new_format(
        "111101",
        8,
        bits(13, 6),
        _SMEM,
        {"offset": _SMEM["offset"], "th": bits(23, 2), "scope": bits(21, 2)},
    ),
    "vop3": changed(_OLD["vop3"], byte_sel=scattered(12, 11), dst_byte_sel=bits(13, 2)),
    "vop3p": changed(_OLD["vop3p"], index_key=bits(11, 2)),
    "ldsdir": changed(_OLD["ldsdir"], wait_vm_vsrc=bits(23)),
    "ds": changed(_OLD["ds"], "gds"),
    **{name: _flat(segment) for segment, name in enumerate(("flat", "scratch", "global"))},
    "mtbuf": new_format(
        "110001",
        12,
        bits(14, 4),
        _BUFFER,
        {"format": _BUFFER_FORMAT, **_ADDRESSING},
        segment=(bits(18, 4), 8),
    ),
    "mubuf": replace(
        new_format("110001", 12, bits(14, 8), _BUFFER, _ADDRESSING | flags(tfe=22)),
        filler=(_BUFFER_FORMAT, 1),
    ),
}

_NAMES = GFX115.symbols
_WAVE_REGISTERS = {
    **{1: "MODE", 2: "STATUS", 4: "STATE_PRIV", 5: "GPR_ALLOC", 6: "LDS_ALLOC"},
    **{17: "EXCP_FLAG_PRIV", 18: "EXCP_FLAG_USER", 19: "TRAP_CTRL"},
    **{20: "SCRATCH_BASE_LO", 21: "SCRATCH_BASE_HI", 23: "HW_ID1", 24: "HW_ID2"},
    **{26: "SCHED_MODE", 31: "DVGPR_ALLOC_LO", 32: "DVGPR_ALLOC_HI"},
}

_SIZES = {"loadcnt": 63, "storecnt": 63, "samplecnt": 63, "bvhcnt": 7}
_SIZES |= {"dscnt": 63, "kmcnt": 31, "expcnt": 7}
_SHADER_ENGINE, _DEVICE, _SYSTEM = (CachePolicy(scope=scope) for scope in (1, 2, 3))
_STREAMING = CachePolicy(th=NONTEMPORAL)


def _level(scope: CachePolicy, *write_back: str) -> Level:
    return Level(False, scope, scope, scope, ("global_inv",), write_back, scope)


_LOST = Feature.SHARED_VGPRS | Feature.SHADER_CYCLES | Feature.PERMUTES_32_LANES
_LOST |= Feature.WAVE64_FORWARDING_BUG | Feature.DUAL_INTERLOCK_BUG | Feature.EXPORT_PRIORITY_BUG

GFX12 = InstructionSet(
    name="gfx12",
    parent=GFX115,
    title="RDNA 4",
    features=GFX115.features & ~_LOST
    | Feature.WIDE_SHADER_CYCLES
    | Feature.SHORT_PROGRAM_COUNTER
    | Feature.IDS_IN_TRAP_REGISTERS
    | Feature.ROUND_ROBIN
    | Feature.OCP_BYTE_FLOATS
    | Feature.UNMODELLED_SATURATION
    | Feature.FIXED_FLOAT_MODE
    | Feature.SHARED_DUAL_SOURCES
    | Feature.EXPERT_SCHEDULING
    | Feature.UNMIXED_CLAUSES
    | Feature.ENDLESS_SLEEP
    | Feature.UNMODELLED_GRAPHICS
    | Feature.FULL_COUNTER_STALLS
    | Feature.AGENT_REMOTE_ATOMICS
    | Feature.SIGNED_SCRATCH_ADDRESSES
    | Feature.LONG_PREFETCH
    | Feature.SYSTEM_STORE_BUG
    | Feature.SCALAR_REREAD_BUG,
    encoding=GFX115.encoding._replace(
        formats=_FORMATS, scratch_has_vaddr=bits(49), unmodelled=(0b110100, 0b111001)
    ),
    symbols=_NAMES._replace(
        hardware_registers={n: f"HW_REG_WAVE_{name}" for n, name in _WAVE_REGISTERS.items()}
        | {7: "HW_REG_IB_STS"}
        | S.prefixed("HW_REG_PERF_SNAPSHOT_", 10, "DATA", "PC_LO", "PC_HI")
        | S.prefixed("HW_REG_PERF_SNAPSHOT_", 15, "DATA1", "DATA2")
        | S.prefixed("HW_REG_SHADER_CYCLES_", 29, "LO", "HI"),
        messages=S.without(_NAMES.messages, 5, 6) | {135: "MSG_RTN_GET_SE_AID_ID"},
        vector_modifiers={
            "glc": "th:TH_ATOMIC_RETURN",
            "wait_vdst": "wait_va_vdst",
            "dst_byte_sel": "byte_sel",
        },
        aliases=dict(_NAMES.aliases)
        | {f"HW_REG_{name}": f"HW_REG_WAVE_{name}" for name in _WAVE_REGISTERS.values()},
        older_spellings=GFX115,
        marks_low_halves=False,
    ),
    counters=Counters(
        waitcnt=GFX115.counters.waitcnt,
        waits={
            f"s_wait_{name}_dscnt": {name: bits(8, 8), "dscnt": bits(0, 8)}
            for name in ("loadcnt", "storecnt")
        }
        | {f"s_wait_{name}": {name: bits(0, 16)} for name in _SIZES},
        sizes=_SIZES,
        scalar_load="kmcnt",
        vector_load="loadcnt",
        vector_store="storecnt",
        lds="dscnt",
        attribute_load="expcnt",
        export="expcnt",
        message="kmcnt",
        flat_is_ordered=True,
        ordered_ports=(),
    ),
    hazards=(*map(_with_own_wait, SINCE_RDNA3), _WMMA_INDEX),
    memory_model=MemoryModel(
        group=_level(_SHADER_ENGINE),
        agent=_level(_DEVICE),
        system=_level(_SYSTEM, "global_wb"),
        volatile=(_SYSTEM, _SYSTEM),
        nontemporal=(_STREAMING, _STREAMING),
        stronger={},
    ),
    barrier=Barrier(("s_barrier_signal", "s_barrier_wait"), drained=()),
    scc_of_equal_maximum=(False, False),
)
