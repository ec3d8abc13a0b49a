"""Finds the code objects in offload bundles, in HIP libraries and programs, and in folders.

One object is in memory at a time, however large the file that holds it.
"""

from __future__ import annotations

import io
import os
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Protocol

from waveproof._inputs import MAX_FILE_SIZE
from waveproof.specs.errors import Error
from waveproof.specs.objects.elf import MAGIC
from waveproof.specs.objects.machines import answers_to, chip_named_by, is_code_object

HEAD_SIZE = 64  # enough to tell what a file is

_BUNDLE, _COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_EITHER_MAGIC = re.compile(_BUNDLE + b"|" + _COMPRESSED)
_SECTION = ".hip_fatbin"
# By version, what follows a compressed bundle's magic, version and method. From version 2 on that
# is its own size, then the size of what it holds, and a hash.
_COMPRESSED_HEADERS = {1: "<IQ", 2: "<IIQ", 3: "<QQQ"}
_ZLIB, _ZSTD = 0, 1
_MOST_ENTRIES = _LONGEST_ID = 4096
_CHUNK = 1 << 20
_LARGEST_WINDOW = 1 << 31  # clang lets zstd look back over a whole bundle


@dataclass(frozen=True)
class NamedObject:
    """One code object. `mcpu` may be a chip that is not supported, or empty if none is named."""

    name: str
    mcpu: str
    binary: bytes = field(repr=False)


class _Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def is_container(head: bytes) -> bool:
    """Whether a file that starts so is a bundle, or ELF for a host, which may hold some."""
    is_for_host = head.startswith(MAGIC) and len(head) >= HEAD_SIZE and not is_code_object(head)
    return is_for_host or head.startswith((_BUNDLE, _COMPRESSED))


def files_in(folder: Path) -> Iterator[Path]:
    """The plain files below a folder, in order, each once however many links lead to it."""

    def complain(error: OSError) -> None:
        raise Error(f"cannot read {error.filename}: {error.strerror}")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=complain):
        folders.sort()
        paths = (Path(parent, name) for name in names)
        for path in sorted(paths, key=lambda each: (each.is_symlink(), each.name)):
            if path.is_file() and (real := path.resolve()) not in seen:
                seen.add(real)
                yield path


def objects_in_path(path: Path) -> Iterator[NamedObject]:
    """In a folder, the files that hold no code object are passed over."""
    if path.is_dir():
        for each in files_in(path):
            yield from objects_in_file(each, is_required=False)
    else:
        yield from objects_in_file(path)


def objects_in_file(path: Path, is_required: bool = True) -> Iterator[NamedObject]:
    try:
        with path.open("rb") as file:
            source = file if file.seekable() else io.BytesIO(_whole(file, str(path)))
            yield from objects_in(source, str(path), is_required)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}") from None


def objects_in(file: IO[bytes], name: str, is_required: bool = True) -> Iterator[NamedObject]:
    head, size = file.read(HEAD_SIZE), file.seek(0, os.SEEK_END)
    if head.startswith((_BUNDLE, _COMPRESSED)):
        yield from _bundles(file, name, 0, size)
    elif is_container(head):
        if extent := _fat_binary(file, name, size):
            yield from _bundles(file, name, extent.start, extent.stop)
        elif is_required:
            raise Error(
                f"{name}: it is not for an AMD GPU, and has no HIP code in a {_SECTION} section"
            )
    elif is_code_object(head) or (is_required and head.startswith(MAGIC)):
        file.seek(0)
        binary = _whole(file, name)
        yield NamedObject(name, chip_named_by(binary), binary)
    elif is_required:
        raise Error(f"{name}: not an ELF code object, an offload bundle or a HIP library")


def only_object(data: bytes, mcpu: str | None) -> bytes:
    """`data` itself, or if that is a container, the one object in it that is for `mcpu`."""
    if not is_container(data):
        return data
    found = objects_in(io.BytesIO(data), "the input")
    fitting = (
        each.binary for each in found if not mcpu or answers_to(mcpu, each.mcpu, each.binary)
    )
    first = next(fitting, None)
    if first is None or next(fitting, None) is not None:
        count = "no code object" if first is None else "several code objects"
        chip = f" for {mcpu}" if mcpu else ""
        raise Error(f"the input holds {count}{chip}: `waveproof.code_objects` gives each")
    return first


def _whole(file: IO[bytes], name: str) -> bytes:
    data = file.read(MAX_FILE_SIZE + 1)
    if len(data) > MAX_FILE_SIZE:
        raise Error(f"{name}: the input is larger than {MAX_FILE_SIZE >> 20} MiB")
    return data


def _fat_binary(file: IO[bytes], name: str, size: int) -> range | None:
    from elftools.elf.elffile import ELFFile

    try:
        section = ELFFile(file).get_section_by_name(_SECTION)
    except Exception as error:  # pyelftools reports damage with exceptions of many kinds
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise Error(f"{name}: damaged ELF file: {cause}") from None
    if section is None or section["sh_type"] == "SHT_NOBITS":  # as in a file of debug information
        return None
    if section["sh_offset"] + section["sh_size"] > size:
        raise Error(f"{name}: damaged ELF file: {_SECTION} runs past the end of the file")
    return range(section["sh_offset"], section["sh_offset"] + section["sh_size"])


def _bundles(file: IO[bytes], name: str, start: int, stop: int) -> Iterator[NamedObject]:
    """A library has a bundle for each file that it was compiled from, with padding between."""
    at, number = start, 0
    while (found := _next_magic(file, at, stop)) is not None:
        number += 1
        stream = _Stream(file, found, stop)
        try:
            content: _Stream | _Unpacked = stream
            if stream.peek(len(_COMPRESSED)) == _COMPRESSED:
                content = _Unpacked(stream)
            for target, binary in _entries(content):
                mcpu = chip_named_by(binary) or target.partition(":")[0]
                yield NamedObject(f"{name}({number}:{target})", mcpu, binary)
            at = content.end()
        except Error as error:
            raise Error(f"{name}: the offload bundle at {found:#x} is damaged: {error}") from None
    if not number and stop > start:
        raise Error(f"{name}: its {_SECTION} section holds no offload bundle")


def _next_magic(file: IO[bytes], start: int, stop: int) -> int | None:
    for at in range(start, stop, _CHUNK):
        file.seek(at)
        if found := _EITHER_MAGIC.search(file.read(min(_CHUNK + len(_BUNDLE), stop - at))):
            return at + found.start()
    return None


def _entries(stream: _Readable) -> Iterator[tuple[str, bytes]]:
    """The target and the bytes of each entry for an AMD GPU. It reads only forwards."""
    position = 0

    def take(size: int) -> bytes:
        nonlocal position
        data = stream.read(size)
        if len(data) < size:
            raise Error("it is cut short")
        position += size
        return data

    magic, count = struct.unpack("<24sQ", take(32))
    if magic != _BUNDLE or count > _MOST_ENTRIES:
        raise Error("its header is not that of a bundle")
    entries = []
    for _ in range(count):
        offset, size, length = struct.unpack("<QQQ", take(24))
        if length > _LONGEST_ID or size > MAX_FILE_SIZE:
            raise Error(f"an entry has an overlong name, or is over {MAX_FILE_SIZE >> 20} MiB")
        entries.append((offset, size, take(length).decode(errors="replace")))
    last, binary = (0, 0), b""
    for offset, size, identity in sorted(entry for entry in entries if entry[1]):
        if (offset, size) != last:  # several targets may share one object
            if offset < position:
                raise Error("its entries overlap")
            while position < offset:
                take(min(offset - position, _CHUNK))
            last, binary = (offset, size), take(size)
        if target := re.search(r"-amd-?\w*-+(gfx.*|amdgcnspirv)$", identity):
            yield target[1], binary
        elif is_code_object(binary):
            yield identity, binary


class _Stream:
    """A part of a file."""

    def __init__(self, file: IO[bytes], start: int, stop: int) -> None:
        self._file, self.position, self.stop = file, start, stop

    def peek(self, size: int) -> bytes:
        self._file.seek(self.position)
        return self._file.read(max(min(size, self.stop - self.position), 0))

    def read(self, size: int = _CHUNK) -> bytes:
        data = self.peek(size)
        self.position += len(data)
        return data

    def end(self) -> int:
        return self.position


class _Unpacked:
    """What a compressed bundle holds."""

    def __init__(self, stream: _Stream) -> None:
        start, head = stream.position, stream.read(8).ljust(8, b"\0")
        _, version, method = struct.unpack("<4sHH", head)
        if version not in _COMPRESSED_HEADERS or method not in (_ZLIB, _ZSTD):
            raise Error(f"version {version} with compression method {method} is not known")
        layout = struct.Struct(_COMPRESSED_HEADERS[version])
        size, *_ = layout.unpack(stream.read(layout.size).ljust(layout.size, b"\0"))
        if version > 1:
            if not stream.position <= start + size <= stream.stop:
                raise Error("it is cut short")
            stream.stop = start + size
        self._stream, self._has_size = stream, version > 1
        self._faults: type[Exception] = zlib.error
        self._reader: _Readable = _Inflated(stream)
        if method == _ZSTD:
            import zstandard

            decompressor = zstandard.ZstdDecompressor(max_window_size=_LARGEST_WINDOW)
            self._faults, self._reader = zstandard.ZstdError, decompressor.stream_reader(stream)
        self._data_start = stream.position

    def read(self, size: int) -> bytes:
        parts = []
        try:
            while size and (part := self._reader.read(min(size, _CHUNK))):
                parts.append(part)
                size -= len(part)
        except self._faults as error:
            raise Error(str(error)) from None
        return b"".join(parts)

    def end(self) -> int:
        """Version 1 does not state its size, so the next bundle is sought from its start on."""
        return self._stream.stop if self._has_size else self._data_start


class _Inflated:
    def __init__(self, stream: _Stream) -> None:
        self._stream, self._inflater = stream, zlib.decompressobj()

    def read(self, size: int) -> bytes:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._stream.read(_CHUNK)
            if (data := self._inflater.decompress(packed, size)) or not packed:
                return data
        return b""
