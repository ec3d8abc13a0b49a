"""The GCN, CDNA and RDNA chips, as rows of data. Passes ask for a feature, never for a name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.features import NO_FEATURE, Feature
from waveproof.specs.gcn.isa.generations.gfx9 import GFX9, GFX9_GENERIC, GFX904, GFX906
from waveproof.specs.gcn.isa.generations.gfx10 import GFX10
from waveproof.specs.gcn.isa.generations.gfx11 import GFX11, GFX115
from waveproof.specs.gcn.isa.generations.gfx12 import GFX12
from waveproof.specs.gcn.isa.generations.gfx90a import GFX90A
from waveproof.specs.gcn.isa.generations.gfx942 import GFX942
from waveproof.specs.gcn.isa.generations.gfx950 import GFX9_4_GENERIC, GFX950
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.llvm.vocabulary import Treatment, treatment
from waveproof.specs.objects.machines import split_target_id


@dataclass(frozen=True)
class Chip:
    """`features` include those of `isa`. The VGPR figures are for the default wave size."""

    name: str
    isa: InstructionSet
    elf_machine: int
    wave_size: int
    constant_bus: int
    vgpr_granule: int
    vgpr_file: int
    max_waves: int
    offset_bits: int  # of a global or scratch access, signed
    wave_scratch: int  # the most bytes that COMPUTE_TMPRING_SIZE can give a wave
    lds: int  # the most bytes of a work-group
    features: Feature

    def __post_init__(self) -> None:
        if self.isa.features not in self.features:
            raise Error(f"{self.name} lacks features of {self.isa.name}")

    @property
    def sgprs(self) -> int:
        return self.isa.encoding.sgprs

    @property
    def is_generic(self) -> bool:
        """Its code runs on every chip of a generation."""
        return self.name.endswith("-generic")

    @property
    def version(self) -> tuple[int, int, int]:
        """Major, minor and stepping."""
        digits = self.name.removeprefix("gfx")
        if self.is_generic:
            major, minor, *_ = *digits.split("-")[:-1], "0"
            return int(major), int(minor), 0
        return int(digits[:-2]), int(digits[-2], 16), int(digits[-1], 16)

    def has(self, feature: Feature) -> bool:
        return feature in self.features

    def __hash__(self) -> int:
        return hash(self.name)


def _variant(chip: Chip, name: str, elf_machine: int, without: Feature = NO_FEATURE) -> Chip:
    return replace(chip, name=name, elf_machine=elf_machine, features=chip.features & ~without)


def _with_isa(chip: Chip, isa: InstructionSet, elf_machine: int, name: str = "") -> Chip:
    named = name or isa.name
    return replace(chip, name=named, isa=isa, elf_machine=elf_machine, features=isa.features)


_GFX900 = Chip(
    name="gfx900",
    isa=GFX9,
    elf_machine=0x2C,
    wave_size=64,
    constant_bus=1,
    vgpr_granule=4,
    vgpr_file=256,
    max_waves=10,
    offset_bits=13,
    wave_scratch=8191 * 1024,
    lds=64 * 1024,
    features=GFX9.features,
)
_GFX942 = Chip(
    name="gfx942",
    isa=GFX942,
    elf_machine=0x4C,
    wave_size=64,
    constant_bus=1,
    vgpr_granule=8,
    vgpr_file=512,
    max_waves=8,
    offset_bits=13,
    wave_scratch=8191 * 1024,
    lds=64 * 1024,
    features=GFX942.features,
)
_GFX1030 = Chip(
    name="gfx1030",
    isa=GFX10,
    elf_machine=0x36,
    wave_size=32,
    constant_bus=2,
    vgpr_granule=16,
    vgpr_file=1024,
    max_waves=16,
    offset_bits=12,
    wave_scratch=8191 * 1024,
    lds=64 * 1024,
    features=GFX10.features,
)
_GFX1100 = Chip(
    name="gfx1100",
    isa=GFX11,
    elf_machine=0x41,
    wave_size=32,
    constant_bus=2,
    vgpr_granule=24,
    vgpr_file=1536,
    max_waves=16,
    offset_bits=13,
    wave_scratch=32767 * 256,
    lds=64 * 1024,
    features=GFX11.features | Feature.SIXTEEN_INITIAL_SGPRS,
)
_GFX1102 = replace(_GFX1100, name="gfx1102", elf_machine=0x47, vgpr_granule=16, vgpr_file=1024)
_GFX1151 = _with_isa(_GFX1100, GFX115, 0x4A, "gfx1151")
_GFX1150 = _with_isa(_GFX1102, GFX115, 0x43, "gfx1150")
_GFX1201 = replace(
    _with_isa(_GFX1100, GFX12, 0x4E, "gfx1201"), offset_bits=24, wave_scratch=262143 * 256
)

CHIPS: dict[str, Chip] = {
    chip.name: chip
    for chip in (
        _GFX900,
        _variant(_GFX900, "gfx902", 0x2D),
        _variant(_GFX900, "gfx909", 0x31),
        _variant(_GFX900, "gfx90c", 0x32),
        _with_isa(_GFX900, GFX904, 0x2E),
        _with_isa(_GFX900, GFX906, 0x2F),
        _with_isa(_GFX900, GFX9_GENERIC, 0x51, "gfx9-generic"),
        _with_isa(_GFX942, GFX90A, 0x3F),
        _GFX942,
        replace(_with_isa(_GFX942, GFX950, 0x4F), lds=160 * 1024),
        _with_isa(_GFX942, GFX9_4_GENERIC, 0x5F, "gfx9-4-generic"),
        _GFX1030,
        _variant(_GFX1030, "gfx1031", 0x37),
        _variant(_GFX1030, "gfx1032", 0x38),
        _variant(_GFX1030, "gfx1033", 0x39),
        _variant(_GFX1030, "gfx1034", 0x3E),
        _variant(_GFX1030, "gfx1035", 0x3D),
        _variant(_GFX1030, "gfx1036", 0x45),
        _variant(_GFX1030, "gfx10-3-generic", 0x53),
        _GFX1100,
        _variant(_GFX1100, "gfx1101", 0x46, without=Feature.SIXTEEN_INITIAL_SGPRS),
        _GFX1102,
        _variant(_GFX1102, "gfx1103", 0x44, without=Feature.SIXTEEN_INITIAL_SGPRS),
        replace(
            _variant(_GFX1102, "gfx11-generic", 0x54),
            features=_GFX1102.features | Feature.EXPORT_PRIORITY_BUG,
        ),
        _GFX1151,
        _GFX1150,
        _variant(_GFX1150, "gfx1152", 0x55),
        _variant(_GFX1150, "gfx1153", 0x58),
        _GFX1201,
        _variant(_GFX1201, "gfx1200", 0x48),
        _variant(_GFX1201, "gfx12-generic", 0x59),
    )
}
ISAS = tuple(dict.fromkeys(chip.isa for chip in CHIPS.values()))

_WAVE_SIZES = {"wavefrontsize32": 32, "wavefrontsize64": 64}
SETTABLE = (*_WAVE_SIZES, "cumode", "xnack", "sramecc")


def asked_features(mattr: str) -> dict[str, bool]:
    """The features of an `--mattr`, the last of which count most."""
    features: dict[str, bool] = {}
    for feature in filter(None, mattr.split(",")):
        is_settable = feature[0] in "+-" and feature[1:] in SETTABLE
        if not is_settable and feature[0] in "+-" and treatment(feature) == Treatment.DROPPED:
            continue
        if not is_settable:
            choices = ", ".join(f"+{name}" for name in SETTABLE)
            raise Error(f"the feature '{feature}' is not supported: --mattr can set {choices}")
        features.pop(feature[1:], None)
        features[feature[1:]] = feature[0] == "+"
    return features


def with_target_id(mcpu: str, mattr: str) -> tuple[str, str]:
    """The bare chip, and an `--mattr` that has the settings of its target id too."""
    name, settings = split_target_id(mcpu)
    for feature, is_on in settings.items():
        if name in CHIPS and not CHIPS[name].has(Feature[feature.upper()]):
            raise Error(f"'{mcpu}' is no target id: {name} has no setting for {feature}")
        if asked_features(mattr).get(feature, is_on) != is_on:
            raise Error(f"{mcpu} and --mattr ask for opposite settings of {feature}")
        mattr += f",{'-+'[is_on]}{feature}"
    return name, mattr.removeprefix(",")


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

    def __hash__(self) -> int:
        return hash(self.chip.name) + self.wave_size  # many caches have a target in their keys

    @property
    def may_replay(self) -> bool:
        """Whether a page fault may make memory instructions run again."""
        return self.has(Feature.XNACK) and self.xnack is not False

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
            elif name == "cumode" and self.has(Feature.WGP_MODE):
                target = replace(target, cu_mode=is_on)
            elif name == "xnack" and self.has(Feature.XNACK):
                target = replace(target, xnack=is_on)
            elif name == "sramecc" and self.has(Feature.SRAMECC):
                target = replace(target, sramecc=is_on)
        if target.wave_size == 32 and not self.has(Feature.WAVE32):
            raise Error(f"{self.chip.name} has no wave32 mode")
        return target

    @property
    def mask_size(self) -> int:
        """Registers in a lane mask."""
        return self.wave_size // 32

    def has(self, feature: Feature) -> bool:
        return feature in self.chip.features

    def alignment(self, file: str, size: int) -> int:
        """A tuple of `size` registers starts at a multiple of this."""
        if file == "s":
            return min(size, 4)
        return min(size, 2) if self.has(Feature.ALIGNED_VGPRS) else 1
