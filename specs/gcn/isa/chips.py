"""The GCN, CDNA and RDNA chips, as rows of data. Passes ask for a feature, never for a name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from waveproof.specs.errors import Error


@dataclass(frozen=True)
class Chip:
    """`isa` names the opcode table. The VGPR figures are for the default wave size."""

    name: str
    isa: str
    elf_machine: int
    wave_size: int
    sgprs: int
    constant_bus: int
    vgpr_granule: int
    vgpr_file: int
    max_waves: int
    offset_bits: int  # of a global or scratch access, signed
    wave_scratch: int  # the most bytes that COMPUTE_TMPRING_SIZE can give a wave
    features: frozenset[str]

    def has(self, feature: str) -> bool:
        return feature in self.features

    def __hash__(self) -> int:
        return hash(self.name)


def _variant(chip: Chip, name: str, elf_machine: int, without: str = "") -> Chip:
    return replace(chip, name=name, elf_machine=elf_machine, features=chip.features - {without})


_RDNA = frozenset(
    {
        "wave32",
        "compare_to_exec",
        "vop3_literal",
        "store_counter",
        "null_register",
        "wgp_mode",
        "memory_clauses",
    }
)

_GFX900 = Chip(
    name="gfx900",
    isa="gfx9",
    elf_machine=0x2C,
    wave_size=64,
    sgprs=102,
    constant_bus=1,
    vgpr_granule=4,
    vgpr_file=256,
    max_waves=10,
    offset_bits=13,
    wave_scratch=8191 * 1024,
    features=frozenset(
        {
            "negative_scratch_offset_bug",
            "sdwa",
            "xnack",
            "flat_scratch_register",
            "barrier_needs_wait",
            "zeroes_high_half",
        }
    ),
)
_GFX942 = Chip(
    name="gfx942",
    isa="gfx942",
    elf_machine=0x4C,
    wave_size=64,
    sgprs=102,
    constant_bus=1,
    vgpr_granule=8,
    vgpr_file=512,
    max_waves=8,
    offset_bits=13,
    wave_scratch=8191 * 1024,
    features=frozenset(
        {
            "agent_remote_atomics",
            "fp8_vop1_bug",
            "negative_scratch_offset_bug",
            "accumulators",
            "aligned_vgprs",
            "architected_scratch",
            "flat_scratch_register",
            "packed_item_ids",
            "scratch_without_address",
            "sdwa",
            "sramecc",
            "xnack",
            "zeroes_high_half",
        }
    ),
)
_GFX1030 = Chip(
    name="gfx1030",
    isa="gfx10",
    elf_machine=0x36,
    wave_size=32,
    sgprs=106,
    constant_bus=2,
    vgpr_granule=16,
    vgpr_file=1024,
    max_waves=16,
    offset_bits=12,
    wave_scratch=8191 * 1024,
    features=_RDNA | {"sdwa", "scratch_without_address", "unaligned_scratch_offset_bug"},
)
_GFX1100 = Chip(
    name="gfx1100",
    isa="gfx11",
    elf_machine=0x41,
    wave_size=32,
    sgprs=106,
    constant_bus=2,
    vgpr_granule=24,
    vgpr_file=1536,
    max_waves=16,
    offset_bits=13,
    wave_scratch=32767 * 256,
    features=_RDNA
    | {
        "alu_delays",
        "architected_scratch",
        "attribute_loads",
        "dual_issue",
        "instruction_prefetch",
        "mad64_overlap_bug",
        "packed_item_ids",
        "scratch_without_address",
        "sixteen_initial_sgprs",
        "trap_is_no_op",
        "true16",
    },
)

CHIPS: dict[str, Chip] = {
    chip.name: chip
    for chip in (
        _GFX900,
        _variant(_GFX900, "gfx902", 0x2D),
        _variant(_GFX900, "gfx909", 0x31),
        _variant(_GFX900, "gfx90c", 0x32),
        _GFX942,
        _GFX1030,
        _variant(_GFX1030, "gfx1031", 0x37),
        _variant(_GFX1030, "gfx1032", 0x38),
        _variant(_GFX1030, "gfx1033", 0x39),
        _variant(_GFX1030, "gfx1034", 0x3E),
        _variant(_GFX1030, "gfx1035", 0x3D),
        _variant(_GFX1030, "gfx1036", 0x45),
        _GFX1100,
        _variant(_GFX1100, "gfx1101", 0x46, without="sixteen_initial_sgprs"),
    )
}


_WAVE_SIZES = {"wavefrontsize32": 32, "wavefrontsize64": 64}
SETTABLE = (*_WAVE_SIZES, "cumode", "xnack", "sramecc")


def asked_features(mattr: str) -> dict[str, bool]:
    """The features of an `--mattr`, the last of which count most."""
    features: dict[str, bool] = {}
    for feature in filter(None, mattr.split(",")):
        if feature[0] not in "+-" or feature[1:] not in SETTABLE:
            choices = ", ".join(f"+{name}" for name in SETTABLE)
            raise Error(f"unknown feature '{feature}': --mattr takes {choices}, or these with -")
        features.pop(feature[1:], None)
        features[feature[1:]] = feature[0] == "+"
    return features


@dataclass(frozen=True)
class Target:
    """A chip at one wave size, in the modes that code was compiled for.

    Code runs with `xnack` or `sramecc` on or off where that is None.
    """

    chip: Chip
    wave_size: int
    xnack: bool | None = None
    sramecc: bool | None = None
    cu_mode: bool = False
    is_pal: bool = False

    @property
    def may_replay(self) -> bool:
        """Whether a page fault may make memory instructions run again."""
        return self.has("xnack") and self.xnack is not False

    @property
    def settings(self) -> dict[str, bool]:
        """The features that a target id names, in its order."""
        both = {"sramecc": self.sramecc, "xnack": self.xnack}
        return {name: is_on for name, is_on in both.items() if is_on is not None}

    def with_features(self, features: Mapping[str, bool]) -> "Target":
        """Of LLVM's target features, those count that are in `SETTABLE` and that the chip has."""
        target = self
        for name, is_on in features.items():
            if is_on and name in _WAVE_SIZES:
                target = replace(target, wave_size=_WAVE_SIZES[name])
            elif name == "cumode" and self.has("wgp_mode"):
                target = replace(target, cu_mode=is_on)
            elif name == "xnack" and self.has(name):
                target = replace(target, xnack=is_on)
            elif name == "sramecc" and self.has(name):
                target = replace(target, sramecc=is_on)
        if target.wave_size == 32 and not self.has("wave32"):
            raise Error(f"{self.chip.name} has no wave32 mode")
        return target

    @property
    def mask_size(self) -> int:
        """Registers in a lane mask."""
        return self.wave_size // 32

    def has(self, feature: str) -> bool:
        return feature in self.chip.features

    def alignment(self, file: str, size: int) -> int:
        """A tuple of `size` registers starts at a multiple of this."""
        if file == "s":
            return min(size, 4)
        return min(size, 2) if "aligned_vgprs" in self.chip.features else 1
