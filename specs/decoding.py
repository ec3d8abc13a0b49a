"""Source text from the bytes of a file, however an editor or a shell saved it."""

import codecs

from waveproof.specs.errors import Error

_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
_OTHER_KINDS = {
    b"\x7fELF": "an ELF object",
    b"BC\xc0\xde": "LLVM bitcode",
    b"!<arch>\n": "an archive",
    b"\x03\x02\x23\x07": "SPIR-V",
    b"__CLANG_OFFLOAD_BUNDLE__": "an offload bundle",
    b"\x1f\x8b": "gzip data",
}


def decode_text(source: str | bytes, name: str, kind: str) -> str:
    """Text with plain newlines and no NUL. `kind` says what was expected, for messages.

    Bytes are UTF-8 unless they start with a byte-order mark. Those of another encoding can only
    stand in comments and strings, and each becomes U+FFFD.
    """
    if isinstance(source, bytes):
        for magic, found in _OTHER_KINDS.items():
            if source.startswith(magic):
                raise Error(f"{name}: this is {found}, not {kind}")
        encoding = next((codec for marks, codec in _MARKS if source.startswith(marks)), "utf-8")
        text = source.decode(encoding, errors="replace")
    else:
        text = source.encode(errors="replace").decode()
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if (at := text.find("\0")) >= 0:
        line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
        raise Error(f"{name}:{line}:{column}: error: a NUL byte cannot appear in {kind} text")
    return text
