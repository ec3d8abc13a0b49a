"""What a PAL note says about the launch of each stage, as registers or as named fields.

A launch is described in the words of a kernel descriptor, with `ps_input_ena` and `ps_input_addr`.
"""

from typing import Any, NamedTuple

from waveproof.specs.errors import Error
from waveproof.specs.gcn.abi import descriptor as D
from waveproof.specs.gcn.isa.chips import Chip, Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.objects.elf import ElfFile, round_up
from waveproof.specs.objects.metadata import Metadata, merged_registers, unpack_metadata
from waveproof.specs.objects.model import Descriptor


class Stage(NamedTuple):
    """`resources` is the key of RSRC1, and RSRC2 is the next. `modes` are its own bits of RSRC1.

    `wave32` is the register and the bit that ask for that size, if there is one.
    """

    resources: int
    wave32: tuple[int, int] | None = None
    modes: tuple[tuple[str, int], ...] = ()


_WGP, _ORDERED, _PROGRESS = "workgroup_processor_mode", "memory_ordered", "forward_progress"

# In the order of the legacy keys for the counts.
STAGES = {
    "ls": Stage(0x2D4A),
    "hs": Stage(0x2D0A, (0xA2D5, 21), ((_ORDERED, 24), (_WGP, 26))),
    "es": Stage(0x2CCA),
    "gs": Stage(0x2C8A, (0xA2D5, 22), ((_ORDERED, 25), (_WGP, 27))),
    "vs": Stage(0x2C4A, (0xA2D5, 23), ((_ORDERED, 27),)),
    "ps": Stage(0x2C0A, (0xA1B6, 15), ((_ORDERED, 25),)),
    "cs": Stage(0x2E12, (0x2E00, 15), ((_WGP, 29), (_ORDERED, 30), (_PROGRESS, 31))),
}

# The low bit and the width of the fields of RSRC1 that all stages have.
_FLOAT_MODE = {
    "float_round_mode_32": (12, 2),
    "float_round_mode_16_64": (14, 2),
    "float_denorm_mode_32": (16, 2),
    "float_denorm_mode_16_64": (18, 2),
}
_RSRC1 = {
    "next_free_vgpr": (0, 6),
    "next_free_sgpr": (6, 4),
    **_FLOAT_MODE,
    "dx10_clamp": (21, 1),
    "ieee_mode": (23, 1),
}
_NAMED_MODES = {
    ".ieee_mode": "ieee_mode",
    ".wgp_mode": _WGP,
    ".mem_ordered": _ORDERED,
    ".forward_progress": _PROGRESS,
}
_LEGACY_COUNTS = {
    ".vgpr_count": 0x10000021,
    ".sgpr_count": 0x10000028,
    ".scratch_memory_size": 0x10000044,
}
_PIXEL_REGISTERS = {"ps_input_ena": 0xA1B3, "ps_input_addr": 0xA1B4}
_PIXEL_INPUTS = (
    *("persp_sample", "persp_center", "persp_centroid", "persp_pull_model", "linear_sample"),
    *("linear_center", "linear_centroid", "line_stipple_tex", "pos_x_float", "pos_y_float"),
    *("pos_z_float", "pos_w_float", "front_face", "ancillary", "sample_coverage", "pos_fixed_pt"),
)
_LDS_FIELDS = {"cs": (15, 9), "ps": (8, 8)}  # of RSRC2
_FP16_OVERFLOW = {"ls": 30, "hs": 30, "es": 31, "gs": 31, "vs": 31, "ps": 29, "cs": 26}  # in RSRC1
_LDS_UNIT, _SCRATCH_UNIT = 512, 16
_PIPELINES = "amdpal.pipelines"


def _lds_unit(stage: str, chip: Chip) -> int:
    return 2 * _LDS_UNIT if stage == "ps" and chip.has(Feature.ATTRIBUTE_LOADS) else _LDS_UNIT


def _field(word: int, low: int, width: int) -> int:
    return word >> low & (1 << width) - 1


def _count(value: object) -> int:
    """What is no number counts as zero."""
    return value if isinstance(value, int) and value > 0 else 0


class Pipeline:
    """A note's first pipeline, in the shape in which `find_metadata` gives either form."""

    def __init__(self, metadata: Metadata, is_legacy: bool = False) -> None:
        self.metadata, self.is_legacy = metadata, is_legacy
        version = metadata.get("amdpal.version")
        self.version = [_count(part) for part in version] if isinstance(version, list) else []
        self.has_named_fields = self.version >= [3]

    @staticmethod
    def of_module(given: bytes | list[tuple[int, int]] | None) -> "Pipeline":
        if isinstance(given, list):
            return Pipeline({_PIPELINES: [{".registers": merged_registers(given)}]}, True)
        return Pipeline(unpack_metadata(given) if given else {})

    def _find(self, *path: str) -> dict[Any, Any]:
        pipelines = self.metadata.get(_PIPELINES)
        found = pipelines[0] if isinstance(pipelines, list) and pipelines else None
        for key in path:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    def _make(self, *path: str) -> dict[Any, Any]:
        pipelines = self.metadata.setdefault(_PIPELINES, [])
        if pipelines == []:
            pipelines.append({})
        if not isinstance(pipelines, list) or not isinstance(found := pipelines[0], dict):
            raise Error(f"damaged metadata: {_PIPELINES} is not a list of maps")
        for key in path:
            if not isinstance(found := found.setdefault(key, {}), dict):
                raise Error(f"damaged metadata: {key} is not a map")
        return found

    @property
    def registers(self) -> dict[int, int]:
        return self._find(".registers")

    def register(self, key: int) -> int:
        return _count(self.registers.get(key))

    def _set_bits(self, key: int, bits: int) -> None:
        self._make(".registers")[key] = self.register(key) | bits

    def record(self, stage: str, name: str, launch: Descriptor, target: Target) -> None:
        """Registers are ORed into what is there, and so are legacy counts. Fields are replaced."""
        counts = {
            ".vgpr_count": max(launch["next_free_vgpr"], 1),
            ".sgpr_count": launch["next_free_sgpr"] + D.reserved_sgprs(launch, target),
            ".scratch_memory_size": round_up(launch["private_segment_fixed_size"], _SCRATCH_UNIT),
        }
        if self.is_legacy:
            for count, key in _LEGACY_COUNTS.items():
                self._set_bits(key + list(STAGES).index(stage), counts[count])
        else:
            fields = self._make(".hardware_stages", f".{stage}")
            fields |= counts | {".entry_point_symbol": name}
            if self.version < [3, 6]:
                fields[".entry_point"] = f"_amdgpu_{stage}_main"
        if self.has_named_fields:
            self._record_fields(stage, launch, target)
        else:
            self._record_registers(stage, launch, target)

    def _record_registers(self, stage: str, launch: Descriptor, target: Target) -> None:
        row, stored = STAGES[stage], launch | D.register_fields(launch, target)
        places = {name: low for name, (low, _) in _RSRC1.items()} | dict(row.modes)
        self._set_bits(row.resources, sum(stored.get(n, 0) << low for n, low in places.items()))
        second = int(launch["private_segment_fixed_size"] > 0)
        if stage in _LDS_FIELDS:
            blocks = -(-launch["group_segment_fixed_size"] // _lds_unit(stage, target.chip))
            second |= blocks << _LDS_FIELDS[stage][0]
        self._set_bits(row.resources + 1, second)
        for name, key in _PIXEL_REGISTERS.items() if stage == "ps" else ():
            self._set_bits(key, launch[name])
        if target.wave_size == 32 and row.wave32:
            self._set_bits(row.wave32[0], 1 << row.wave32[1])

    def _record_fields(self, stage: str, launch: Descriptor, target: Target) -> None:
        fields, lds = (
            self._make(".hardware_stages", f".{stage}"),
            launch["group_segment_fixed_size"],
        )
        fields |= {key: bool(launch.get(name)) for key, name in _NAMED_MODES.items()}
        fields[".debug_mode"] = False
        fields[".scratch_en"] = launch["private_segment_fixed_size"] > 0
        fields[".lds_size"] = round_up(lds, _LDS_UNIT)
        if stage == "cs":
            fields |= {".excp_en": 0, ".trap_present": False}
        if stage == "ps":
            graphics = self._make(".graphics_registers")
            graphics[".ps_extra_lds_size"] = round_up(lds, _lds_unit(stage, target.chip))
            for name in _PIXEL_REGISTERS:
                self._make(".graphics_registers", f".spi_{name}").update(
                    (f".{each}_ena", bool(launch[name] >> bit & 1))
                    for bit, each in enumerate(_PIXEL_INPUTS)
                )

    def placed_pixel_inputs(self) -> int:
        """The bits of SPI_PS_INPUT_ADDR that `record` will leave set, whatever it is given."""
        return 0 if self.has_named_fields else self.register(_PIXEL_REGISTERS["ps_input_addr"])

    def launch(self, stage: str, target: Target) -> Descriptor | None:
        """What the note says, and no key for what it leaves to the driver."""
        row, fields = STAGES[stage], self._find(".hardware_stages", f".{stage}")
        if not (fields if self.has_named_fields else row.resources in self.registers):
            return None
        counts = {}
        for name, first in _LEGACY_COUNTS.items():
            key = first + list(STAGES).index(stage)
            if name in fields or key in self.registers:
                counts[name] = _count(fields[name]) if name in fields else self.register(key)
        if self.has_named_fields:
            launch = self._read_fields(stage, fields)
        else:
            launch = self._read_registers(stage, target)
        for file in ("vgpr", "sgpr"):
            if (count := counts.get(f".{file}_count")) is not None:
                launch[f"next_free_{file}"] = min(count, launch.get(f"next_free_{file}", count))
        scratch = counts.get(".scratch_memory_size", 0) * launch["enable_private_segment"]
        return launch | {"private_segment_fixed_size": scratch}

    def _read_registers(self, stage: str, target: Target) -> Descriptor:
        row = STAGES[stage]
        first, second = self.register(row.resources), self.register(row.resources + 1)
        launch = {name: _field(first, *place) for name, place in _RSRC1.items()}
        launch["next_free_vgpr"] = (launch["next_free_vgpr"] + 1) * D.vgpr_unit(target)
        sgpr_blocks = launch.pop("next_free_sgpr") + 1
        if target.has(Feature.FLAT_SCRATCH_REGISTER):  # on later chips a wave gets every SGPR
            launch["next_free_sgpr"] = sgpr_blocks * 8
        launch["enable_private_segment"] = second & 1
        if stage in _LDS_FIELDS:
            blocks = _field(second, *_LDS_FIELDS[stage])
            launch["group_segment_fixed_size"] = blocks * _lds_unit(stage, target.chip)
        if stage == "ps":
            launch |= {name: self.register(key) for name, key in _PIXEL_REGISTERS.items()}
        launch["fp16_overflow"] = first >> _FP16_OVERFLOW[stage] & 1
        return launch

    def _read_fields(self, stage: str, fields: Metadata) -> Descriptor:
        launch = {
            "ieee_mode": _count(fields.get(".ieee_mode")),
            "fp16_overflow": _count(fields.get(".fp16_overflow")),
            "enable_private_segment": min(_count(fields.get(".scratch_en")), 1),
            "group_segment_fixed_size": _count(fields.get(".lds_size")),
        }
        if ".float_mode" in fields:
            mode = _count(fields[".float_mode"]) << _FLOAT_MODE["float_round_mode_32"][0]
            launch |= {name: _field(mode, *place) for name, place in _FLOAT_MODE.items()}
        if stage == "ps":
            extra = _count(self._find(".graphics_registers").get(".ps_extra_lds_size"))
            launch["group_segment_fixed_size"] = min(launch["group_segment_fixed_size"], extra)
        for name in _PIXEL_REGISTERS if stage == "ps" else ():
            flags = self._find(".graphics_registers", f".spi_{name}")
            named = enumerate(_PIXEL_INPUTS)
            launch[name] = sum(bool(flags.get(f".{each}_ena")) << bit for bit, each in named)
        return launch

    def wave_size(self, stage: str) -> int | None:
        """The size that the note asks for, if it does."""
        row = STAGES[stage]
        if row.wave32 and not self.has_named_fields and row.resources in self.registers:
            return 32 if self.register(row.wave32[0]) >> row.wave32[1] & 1 else 64
        stated = self._find(".hardware_stages", f".{stage}").get(".wavefront_size")
        return _count(stated) if stated in (32, 64) else None

    def stages_of(self, name: str, is_alone: bool = False) -> list[str]:
        """Those that name the function. The only stage of a note also has the only function."""
        symbols = {
            s: self._find(".hardware_stages", f".{s}").get(".entry_point_symbol") for s in STAGES
        }
        if any(symbols.values()):
            return [stage for stage, symbol in symbols.items() if symbol == name]
        present = [stage for stage, row in STAGES.items() if row.resources in self.registers]
        return present if is_alone and len(present) == 1 else []

    def likely_wave_size(self, name: str, chip: Chip) -> int:
        """For the function `name`, whose stage a note need not tell."""
        sizes = (
            map(self.wave_size, self.stages_of(name) or STAGES) if chip.has(Feature.WAVE32) else ()
        )
        return next(filter(None, sizes), chip.wave_size)


def wave_size_symbol(name: str) -> str:
    """An absolute symbol of this name overrides `likely_wave_size`."""
    return f"{name}.wavefront_size"


def wave_size_of(name: str, elf: ElfFile, pipeline: Pipeline, chip: Chip) -> int:
    """That in which the code of the function `name` is to be read."""
    symbol = wave_size_symbol(name)
    stated = next((s.value for s in elf.symbols if s.absolute and s.name == symbol), 0)
    return stated if stated in (chip.wave_size, 64) else pipeline.likely_wave_size(name, chip)
