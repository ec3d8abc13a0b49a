"""Source text from the bytes of a file, however an editor or a shell saved it."""

import codecs
import re

from waveproof.specs.errors import Error

IR = "LLVM IR"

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

# A string, a comment, in which a quote starts no string, or the end of a line. Only IR lets a
# string run over several lines.
_IR_PARTS = re.compile(r'("[^"]*")|;[^\r\n]*|\r\n?')
_OTHER_PARTS = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)')|(?:;|//|#)[^\r\n]*|\r\n?""")
_RAW_BYTE = re.compile(r"\\\\|(\\?)([\r\udc80-\udcff])")
_NO_BYTE = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")


def decode_text(source: str | bytes, name: str, kind: str) -> str:
    """Text with plain newlines and no NUL. `kind` says what was expected.

    Bytes are UTF-8 unless they start with a byte-order mark. A string keeps its bytes: those that
    are not UTF-8 become escapes in IR, and elsewhere the surrogates of `surrogateescape`.
    """
    if isinstance(source, bytes):
        for magic, found in _OTHER_KINDS.items():
            if source.startswith(magic):
                raise Error(f"{name}: this is {found}, not {kind}")
        codec = next((codec for marks, codec in _MARKS if source.startswith(marks)), None)
        source = source.decode(codec or "utf-8", "replace" if codec else "surrogateescape")
    text = source.removeprefix("\ufeff")
    if "\r" in text or not text.isascii():
        text = _NO_BYTE.sub("\ufffd", text)
        if kind == IR:
            text = _IR_PARTS.sub(_plain_ir, text).encode(errors="replace").decode()
        else:
            text = _OTHER_PARTS.sub(_plain_line_end, text)
    if (at := text.find("\0")) >= 0:
        line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
        raise Error(f"{name}:{line}:{column}: error: a NUL byte cannot appear in {kind} text")
    return text


def _plain_line_end(part: re.Match[str]) -> str:
    return "\n" if part[0][0] == "\r" else part[0]


def _plain_ir(part: re.Match[str]) -> str:
    return _RAW_BYTE.sub(_escaped, part[1]) if part[1] else _plain_line_end(part)


def _escaped(byte: re.Match[str]) -> str:
    """A backslash that starts no escape stands for itself."""
    return "\\5C" * len(byte[1]) + f"\\{ord(byte[2]) & 0xFF:02X}" if byte[2] else byte[0]
