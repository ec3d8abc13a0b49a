"""All that LLVM does for the front end: parse, upgrade, verify, link, inline and run SROA.

LLVM aborts its process on some bad input. So bitcode is read in a child, and text is screened.
"""

import functools
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from waveproof.specs.decoding import decode_text
from waveproof.specs.errors import Error
from waveproof.specs.ir import limits
from waveproof.specs.ir.outline import Outline

Source = str | bytes | Path

_COMMON_LAYOUT = (
    "-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"
    "-v2048:2048-n32:64-S32-A5-G1"
)
_LAYOUTS = {
    "amdgcn": "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32" + _COMMON_LAYOUT,
    "r600": "e-p:32:32" + _COMMON_LAYOUT,
}
_BITCODE_MAGICS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_TARGET = re.compile(r'^[ \t]*target[ \t]+(triple|datalayout)[ \t]*=[ \t]*"([^"\n]*)"', re.M)
_PLACE = re.compile(r"<string>:(\d+):(\d+): error: (.*)")
_ATTRIBUTE_GROUP = re.compile(r"^attributes #.*", re.M)
_AGAINST_INLINING = re.compile(r'("[^"]*")|\b(?:noinline|optnone)\b')
_BITCODE_SECONDS = 120
_PRINT_BITCODE = """
import sys
sys.path[:] = sys.argv[1:]
import llvmlite.binding as llvm
try:
    module = llvm.parse_bitcode(sys.stdin.buffer.read())
    module.verify()
except RuntimeError as error:
    sys.exit(str(error))
sys.stdout.buffer.write(str(module).encode())
"""


class Prepared(NamedTuple):
    """`trusted` names what LLVM did."""

    outline: Outline
    trusted: tuple[str, ...]


@functools.cache
def _configure() -> None:
    # Upgrading debug info runs the verifier inside the parser, which aborts on invalid IR.
    llvm.set_option("waveproof", "-disable-auto-upgrade-debug-info")


def _print_bitcode(data: bytes, name: str) -> str:
    command = [sys.executable, "-I", "-c", _PRINT_BITCODE, *filter(None, sys.path)]
    try:
        child = subprocess.run(command, input=data, capture_output=True, timeout=_BITCODE_SECONDS)
    except subprocess.TimeoutExpired:
        raise Error(f"{name}: damaged bitcode: LLVM did not finish reading it") from None
    if child.returncode:
        said = child.stderr.decode(errors="replace").replace("LLVM bitcode parsing error", "")
        cause = said.strip().partition("\n")[0] or "LLVM stopped while reading it"
        raise Error(f"{name}: damaged bitcode, or newer than LLVM 22: {cause}")
    return child.stdout.decode(errors="replace")


def _text_of(source: Source) -> tuple[str, str]:
    """The text of a source, and what to call it in messages."""
    name = "<input>"
    if isinstance(source, Path):
        name = str(source)
        try:
            with source.open("rb") as file:
                source = file.read(limits.MAX_BYTES + 1)
        except OSError as error:
            raise Error(f"cannot read {name}: {error.strerror}") from None
    limits.check_size(len(source), name)
    if isinstance(source, bytes) and source.startswith(_BITCODE_MAGICS):
        return _print_bitcode(source, name), name
    return decode_text(source, name, "LLVM IR"), name


def _parse(text: str, name: str, default_triple: str, context: Any) -> Any:
    """A verified module, with the triple and data layout that llc would give it."""
    limits.check_nesting(text, name)
    stated = {key: value for key, value in _TARGET.findall(text) if value}
    triple = stated.get("triple", default_triple)
    layout = _LAYOUTS.get(triple.partition("-")[0])
    if layout is None:
        raise Error(f"{name}: the triple is {triple}, but only amdgcn and r600 are compiled")
    # The parser needs the layout, to fill in alignments. One line keeps the line numbers.
    added = "" if "datalayout" in stated else f'target datalayout = "{layout}" '
    try:
        module = llvm.parse_assembly(added + text, context)
    except RuntimeError as error:
        if found := _PLACE.search(str(error)):
            line, column = int(found[1]), int(found[2])
            column -= len(added) if line == 1 else 0
            raise Error(f"{name}:{line}:{column}: error: {found[3]}") from None
        raise Error(f"{name}: {str(error).splitlines()[-1]}") from None
    except UnicodeDecodeError:
        raise Error(f"{name}: this is not valid LLVM IR") from None
    try:
        module.verify()
    except RuntimeError as error:
        module.close()
        cause = ": ".join(line.strip() for line in str(error).splitlines()[:2])
        raise Error(f"{name}: invalid IR: {cause[:400]}") from None
    module.triple = triple
    return module


def _allow_inlining(text: str) -> str:
    def strip(group: re.Match[str]) -> str:
        return _AGAINST_INLINING.sub(lambda found: found[1] or "nounwind", group[0])

    return _ATTRIBUTE_GROUP.sub(strip, text)


def _inline(module: Any, outline: Outline) -> None:
    kernels = {function.name for function in outline.functions.values() if function.is_kernel}
    for function in module.functions:
        if not function.is_declaration:
            function.add_function_attribute("alwaysinline")
            function.linkage = "external" if function.name in kernels else "internal"
    # No target machine is given, so nothing here depends on LLVM's code generators.
    with llvm.PipelineTuningOptions() as options, llvm.PassBuilder(None, options) as builder:
        for names in (("global_dead_code_eliminate", "always_inliner"), ("sroa",)):
            with llvm.ModulePassManager() as passes:
                for name in (*names, "global_dead_code_eliminate"):
                    getattr(passes, f"add_{name}_pass")()
                passes.run(module, builder)


def prepare(source: Source, libraries: Sequence[Source], default_triple: str) -> Prepared:
    """The module as LLVM prints it, with every call inlined that can be."""
    _configure()
    text, name = _text_of(source)
    default_triple = default_triple or ("r600" if "@llvm.r600." in text else "amdgcn-amd-amdhsa")
    trusted = ["parsing and upgrade"]
    with ExitStack() as stack:
        context = stack.enter_context(llvm.create_context())
        module = stack.enter_context(_parse(text, name, default_triple, context))
        for library in libraries:
            _link(module, *_text_of(library), context)
        trusted += ["linking"] if libraries else []
        text = str(module)
        outline = Outline(text)
        if limits.check_calls(outline, name) or " = alloca " in text:
            allowed = _allow_inlining(text)
            if allowed != text:
                module = stack.enter_context(llvm.parse_assembly(allowed, context))
            _inline(module, outline)
            outline = Outline(str(module))
            trusted += ["inlining", "SROA", "removal of dead globals"]
    return Prepared(outline, tuple(f"LLVM's {step}" for step in trusted))


def _link(module: Any, text: str, name: str, context: Any) -> None:
    with _parse(text, name, module.triple, context) as library:
        if library.triple.partition("-")[0] != module.triple.partition("-")[0]:
            raise Error(f"{name}: the library is for {library.triple}, not {module.triple}")
        # LLVM warns on standard error about any difference in spelling.
        library.triple, library.data_layout = module.triple, module.data_layout
        # The program's own definitions win, and what it does not use is left out.
        for value in (*library.functions, *library.global_variables):
            if not value.is_declaration and value.linkage.name in ("external", "weak_any"):
                value.linkage = "linkonce_any"
        try:
            module.link_in(library)
        except RuntimeError as error:
            raise Error(f"{name}: cannot link: {str(error).strip()}") from None
