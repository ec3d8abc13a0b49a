"""The forms in which callers may pass source text and objects."""

import os
from pathlib import Path

from waveproof.specs.decoding import decode_text
from waveproof.specs.errors import Error

Binary = bytes | bytearray | memoryview | os.PathLike[str]
Source = str | Binary

MAX_FILE_SIZE = 256 << 20
LANGUAGES = {".cl": "OpenCL C", ".hip": "HIP"}  # what goes through clang, by suffix


def as_source(source: Source) -> str | bytes | Path:
    if isinstance(source, os.PathLike):
        return Path(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if not isinstance(source, str):
        raise Error(f"expected text, bytes or a Path, not {type(source).__name__}")
    if source.lower().endswith((".ll", ".bc", ".s", *LANGUAGES)) and not {"\n", ";"} & set(source):
        raise Error(f"a str is the text itself: to name a file, pass Path({source!r})")
    return source


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_SIZE:
        raise Error(f"{path}: the input is larger than {MAX_FILE_SIZE >> 20} MiB")
    return data


def read_binary(binary: Binary) -> bytes:
    if isinstance(binary, os.PathLike):
        return read_file(Path(binary))
    if not isinstance(binary, bytes | bytearray | memoryview):
        raise Error(f"expected an object as bytes or a Path, not {type(binary).__name__}")
    return bytes(binary)


def read_text(source: str | bytes | Path, name: str, kind: str) -> str:
    return decode_text(read_file(source) if isinstance(source, Path) else source, name, kind)
