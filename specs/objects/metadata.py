"""The metadata notes: MessagePack for HSA and PAL, and PAL's legacy register pairs."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

import msgpack

from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf import ElfFile, Note, Section

Metadata = dict[str, Any]

MESSAGEPACK_NOTE = ("AMDGPU", 32)
LEGACY_PAL_NOTE = ("AMD", 12)
MAX_DEPTH = 64
# The ELF header's ABI version for each code object version.
ABI_VERSIONS = {4: 2, 5: 3, 6: 4}


def target_id(target: Target, os: str = "amdhsa") -> str:
    settings = (f":{name}{'-+'[is_on]}" for name, is_on in target.settings.items())
    return f"amdgcn-amd-{os}--{target.chip.name}{''.join(settings)}"


def hsa_metadata(
    target: Target, kernels: Iterable[Metadata], version: int, formats: Sequence[str] = ()
) -> Metadata:
    """`formats` are those of `printf`."""
    return {
        "amdhsa.kernels": list(kernels),
        **({"amdhsa.printf": list(formats)} if formats else {}),
        "amdhsa.target": target_id(target),
        "amdhsa.version": [1, 1 if version == 4 else 2],
    }


def in_order(value: Any, depth: int = 0) -> Any:
    """`value` with the keys of each map sorted, numbers first, as LLVM stores them."""
    if depth > MAX_DEPTH:
        raise Error(f"metadata is nested more than {MAX_DEPTH} deep")
    if isinstance(value, dict):
        kinds = set(map(type, value))
        if not all(issubclass(kind, str | int | float) for kind in kinds):
            raise Error("damaged metadata: a key is neither text nor a number")
        keys = sorted(value, key=None if kinds == {str} else _rank)
        return {key: in_order(value[key], depth + 1) for key in keys}
    if isinstance(value, list):
        return [in_order(item, depth + 1) for item in value]
    return value


def _rank(key: object) -> tuple[int, int, str]:
    return (0, key, "") if isinstance(key, int) else (1, 0, str(key))


def metadata_note(metadata: Metadata) -> Note:
    packed = msgpack.packb(in_order(metadata), unicode_errors="surrogateescape")
    return Note(*MESSAGEPACK_NOTE, packed)


def note_section(note: Note, loaded: bool = True) -> Section:
    flags = E.SHF_ALLOC if loaded else 0
    return Section(".note", E.SHT_NOTE, flags, 4, bytearray(E.pack_note(note)))


def unpack_metadata(data: bytes) -> Metadata:
    try:
        metadata = msgpack.unpackb(data, strict_map_key=False, unicode_errors="surrogateescape")
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise Error(f"damaged metadata: {str(error) or 'it is no MessagePack'}") from None
    if not isinstance(metadata, dict):
        raise Error("damaged metadata: it is not a map")
    ordered: Metadata = in_order(metadata)
    return ordered


def merged_registers(pairs: Iterable[tuple[int, int]]) -> dict[int, int]:
    """Setting a PAL register ORs into what is there."""
    registers: dict[int, int] = {}
    for key, value in pairs:
        registers[key] = registers.get(key, 0) | value
    return registers


def find_metadata(elf: ElfFile) -> Metadata:
    """The object's metadata, or an empty map. A linked object has a note for each input.

    Legacy PAL pairs come back in the shape of the MessagePack form.
    """
    found: Metadata = {}
    pairs: list[tuple[int, int]] | None = None
    for owner, kind, data in E.notes(elf):
        if (owner, kind) == MESSAGEPACK_NOTE:
            earlier, latest = found.get("amdhsa.kernels"), unpack_metadata(data)
            found |= latest
            if isinstance(earlier, list) and isinstance(latest.get("amdhsa.kernels"), list):
                found["amdhsa.kernels"] = earlier + latest["amdhsa.kernels"]
        elif (owner, kind) == LEGACY_PAL_NOTE:
            if len(data) % 8:
                raise Error("damaged metadata: the PAL note does not hold whole pairs")
            pairs = [*(pairs or ()), *struct.iter_unpack("<II", data)]
    if pairs is not None:
        found["amdpal.pipelines"] = [{".registers": merged_registers(pairs)}]
    return found


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 32


def _is_argument(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and isinstance(entry.get(".value_kind"), str)
        and _is_count(entry.get(".offset"))
        and _is_count(entry.get(".size"))
        and _is_count(entry.get(".pointee_align", 1))
        and all(isinstance(entry.get(key, ""), str) for key in (".name", ".type_name"))
    )


_KERNEL_COUNTS = (
    *(".group_segment_fixed_size", ".private_segment_fixed_size", ".kernarg_segment_size"),
    *(".kernarg_segment_align", ".max_flat_workgroup_size", ".wavefront_size"),
    *(".sgpr_count", ".vgpr_count"),
)


def kernel_entries(metadata: Metadata) -> dict[str, Metadata]:
    """Each kernel's part by its descriptor's symbol, with the types that a launch relies on."""
    entries = metadata.get("amdhsa.kernels", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise Error("damaged metadata: amdhsa.kernels is not a list of maps")
    for entry in entries:
        arguments, size = entry.get(".args", []), entry.get(".reqd_workgroup_size", [1, 1, 1])
        sound = {
            ".name": isinstance(entry.get(".name"), str),
            ".symbol": isinstance(entry.get(".symbol"), str),
            ".args": isinstance(arguments, list) and all(map(_is_argument, arguments)),
            ".reqd_workgroup_size": isinstance(size, list)
            and list(map(_is_count, size)) == [True] * 3,
            **{key: _is_count(entry.get(key, 0)) for key in _KERNEL_COUNTS},
        }
        for key, holds in sound.items():
            if not holds:
                raise Error(f"damaged metadata: a kernel's {key} is missing or malformed")
    for key in (".name", ".symbol"):
        if len({entry[key] for entry in entries}) < len(entries):
            raise Error(f"damaged metadata: two kernels have the same {key}")
    return {entry[".symbol"]: entry for entry in entries}
