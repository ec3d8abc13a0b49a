"""Reads in a child process whatever could make LLVM abort or crash the caller's."""

import re
import sys

from waveproof.specs.errors import Error

# Upgrading debug info runs the verifier inside the parser, which aborts on invalid IR.
LLVM_OPTION = "-disable-auto-upgrade-debug-info"

_SECONDS = 300
_CHILD = f"""
import sys
mode, sys.path[:] = sys.argv[1], sys.argv[2:]
import llvmlite.binding as llvm
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
llvm.set_option("waveproof", "{LLVM_OPTION}")
data = sys.stdin.buffer.read()
try:
    module = llvm.parse_assembly(data.decode()) if mode == "try" else llvm.parse_bitcode(data)
    if mode != "print":
        module.verify()
    sys.stdout.buffer.write(module.as_bitcode() if mode == "rewrite" else str(module).encode())
except (RuntimeError, UnicodeDecodeError) as error:
    sys.exit(0 if mode == "try" else str(error))
"""

# LLVM recurses along chains of named types, aliases and metadata. This many cannot overflow.
_SAFE_CHAIN = 2000
_CHAIN_LINK = re.compile(rb"=\s*(?:type|distinct|!)|alias")


def _run(mode: str, data: bytes, failure: str) -> bytes:
    import subprocess  # most text needs no child, and this import is slow

    command = [sys.executable, "-I", "-c", _CHILD, mode, *filter(None, sys.path)]
    try:
        child = subprocess.run(command, input=data, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise Error(f"{failure}: LLVM did not finish reading it") from None
    if child.returncode:
        said = child.stderr.decode(errors="replace").replace("LLVM bitcode parsing error", "")
        cause = said.strip().partition("\n")[0][:300] or "LLVM crashed while reading it"
        raise Error(f"{failure}: {cause}")
    return child.stdout


def _damaged(name: str) -> str:
    return f"{name}: the bitcode is damaged, or newer than LLVM 22"


def printed_bitcode(data: bytes, name: str) -> str:
    return _run("print", data, _damaged(name)).decode(errors="replace")


def rewritten_bitcode(data: bytes, name: str) -> bytes:
    """The same module, verified and written by LLVM itself. That is safe to read."""
    return _run("rewrite", data, _damaged(name))


def screen_text(text: str, code: bytes, name: str) -> None:
    """Try risky text in a child first. `code` is the text without its strings and comments."""
    # The verifier crashes on some malformed debug info.
    if b"!DI" in code or len(_CHAIN_LINK.findall(code)) > _SAFE_CHAIN:
        _run("try", text.encode(), f"{name}: the IR cannot be read")
