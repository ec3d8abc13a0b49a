"""The files of a command: inputs, and outputs that appear whole and overwrite nothing of use."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from waveproof._inputs import MAX_FILE_SIZE, read_file
from waveproof.specs.errors import Error

Name = str | os.PathLike[str]

_OPEN_FILES = ("/dev/fd/", "/dev/std", "/proc/self/fd/")


def read_input(name: str) -> bytes:
    """The bytes of a file, or of standard input if `name` is `-`."""
    if name != "-":
        return read_file(Path(name))
    if sys.__stdin__ is None:
        raise Error("standard input is closed")
    data = sys.stdin.buffer.read(MAX_FILE_SIZE + 1)
    if len(data) > MAX_FILE_SIZE:
        raise Error(f"the input is larger than {MAX_FILE_SIZE >> 20} MiB")
    return data


def source_of(name: str) -> bytes | Path:
    """A source for the API. A path is kept, so that messages can name it."""
    return read_input(name) if name == "-" else Path(name)


def output_name(output: str | None, source: str, suffix: str) -> str:
    """By default the output goes beside the input, or from standard input to standard output."""
    if output is not None:
        return output
    return source if source == "-" else os.path.splitext(source)[0] + suffix


def _identity(name: Name, stream: int) -> object:
    """What two names have in common if they are one file. `-` stands for `stream`."""
    try:
        found = os.fstat(stream) if name == "-" else os.stat(name)
    except OSError:
        return name if name == "-" else os.path.realpath(name)
    return found.st_dev, found.st_ino


def _is_device(name: Name) -> bool:
    return os.path.exists(name) and stat.S_ISCHR(os.stat(name).st_mode)


def is_standard_output(name: str | None) -> bool:
    """Under any name, such as /dev/stdout. A terminal or /dev/null keeps nothing apart."""
    if name is None or name == "-":
        return name == "-"
    is_named_so = name.startswith(_OPEN_FILES) or not _is_device(name)
    return is_named_so and _identity(name, 1) == _identity("-", 1)


def protect(inputs: Iterable[Name], outputs: Iterable[str | None]) -> None:
    """Call this before any of `outputs` is written."""
    read = {_identity(name, 0): name for name in inputs if name == "-" or os.path.isfile(name)}
    written: dict[object, str] = {}
    for name in (name for name in outputs if name is not None and not _is_device(name)):
        identity = _identity(name, 1)
        if identity in read and name != "-":
            raise Error(f"the output {name} would overwrite the input {os.fspath(read[identity])}")
        if identity in written:
            raise Error(f"the output {name} would overwrite the output {written[identity]}")
        written[identity] = name


def write_output(name: str, content: bytes | str) -> None:
    """A plain file appears whole or not at all. Anything else is written to, never replaced."""
    if isinstance(content, str):
        write_texts(name, [content])
    else:
        _write(name, [content], is_text=False)


def write_texts(name: str, texts: Iterable[str]) -> None:
    """As `write_output`, for text that is too long to hold at once."""
    _write(name, (text.encode(errors="surrogateescape") for text in texts), is_text=True)


def _write(name: str, pieces: Iterable[bytes], is_text: bool) -> None:
    if is_standard_output(name):
        for piece in pieces:
            _to_standard_output(piece, is_text)
        return
    try:
        mode = None
        with suppress(FileNotFoundError):
            mode = os.stat(name).st_mode
        if name.startswith(_OPEN_FILES) or (mode is not None and not stat.S_ISREG(mode)):
            with open(name, "ab") as file:
                file.writelines(pieces)
        else:
            _replace(Path(os.path.realpath(name)), pieces, mode)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {name}: {error.strerror}") from None


def _to_standard_output(data: bytes, is_text: bool) -> None:
    if sys.__stdout__ is None:
        raise Error("cannot write: standard output is closed")
    if not is_text and sys.stdout.isatty():
        raise Error("an object is not written to a terminal: name a file with -o")
    sys.stdout.flush()
    sys.stdout.buffer.write(data)


def _replace(path: Path, pieces: Iterable[bytes], mode: int | None) -> None:
    draft = path.with_name(f".waveproof-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), stat.S_IMODE(mode))
            file.writelines(pieces)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
