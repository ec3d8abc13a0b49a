"""The chip that an ELF header or a target id names, whether or not it is one that is supported."""

from waveproof.specs.errors import Error
from waveproof.specs.objects import elf as E

_EM_AMDGPU = 224
# EF_AMDGPU_MACH, in runs of consecutive numbers. A number that is reserved has a dash.
_RUNS = {
    0x01: "r600 r630 rs880 rv670 rv710 rv730 rv770 cedar cypress juniper redwood sumo barts",
    0x0E: "caicos cayman turks",
    0x20: "gfx600 gfx601 gfx700 gfx701 gfx702 gfx703 gfx704 - gfx801 gfx802 gfx803 gfx810",
    0x2C: "gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90c gfx1010 gfx1011 gfx1012 gfx1030",
    0x37: "gfx1031 gfx1032 gfx1033 gfx602 gfx705 gfx805 gfx1035 gfx1034 gfx90a gfx940 gfx1100",
    0x42: "gfx1013 gfx1150 gfx1103 gfx1036 gfx1101 gfx1102 gfx1200 gfx1250 gfx1151 gfx941",
    0x4C: "gfx942 - gfx1201 gfx950 - gfx9-generic gfx10-1-generic gfx10-3-generic gfx11-generic",
    0x55: "gfx1152 - - gfx1153 gfx12-generic gfx1251 - - - - gfx9-4-generic",
}
_NAMES = {
    number: name
    for first, names in _RUNS.items()
    for number, name in enumerate(names.split(), first)
    if name != "-"
}
NAMES = frozenset(_NAMES.values())


def split_target_id(target_id: str) -> tuple[str, dict[str, bool]]:
    """The chip and the settings of a name such as `gfx942:sramecc+:xnack-`."""
    chip, *features = target_id.split(":")
    settings = {each[:-1]: each[-1] == "+" for each in features if each.endswith(("+", "-"))}
    if len(settings) < len(features) or settings.keys() - E.EF_FEATURES.keys():
        cause = "after the chip it may have :sramecc and :xnack, each once and with + or -"
        raise Error(f"'{target_id}' is no target id: {cause}")
    return chip, settings


def machine_name(machine: int) -> str:
    return _NAMES.get(machine, f"ELF machine {machine:#x}")


def is_code_object(head: bytes) -> bool:
    """Whether a file that starts so is ELF for an AMD GPU."""
    return head.startswith(E.MAGIC) and int.from_bytes(head[18:20], "little") == _EM_AMDGPU


def _flags(binary: bytes) -> int:
    at = 36 if binary[4:5] == b"\x01" else 48
    return int.from_bytes(binary[at : at + 4], "little") if is_code_object(binary) else 0


def chip_named_by(binary: bytes) -> str:
    """Empty if it is no code object, or if its header names no chip."""
    machine = _flags(binary) & E.EF_MACHINE
    return machine_name(machine) if machine else ""


def answers_to(target_id: str, chip: str, binary: bytes) -> bool:
    """Whether an object for `chip` runs there. One that states no setting runs with either."""
    wanted, settings = split_target_id(target_id)
    return chip == wanted and not any(
        _flags(binary) >> E.EF_FEATURES[name] & 3 == E.EF_SETTINGS[not is_on]
        for name, is_on in settings.items()
    )
