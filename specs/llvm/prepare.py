"""All that LLVM does for the front end: parse, upgrade, verify, link, inline and run SROA."""

import functools
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from waveproof.specs.assumptions import assumption
from waveproof.specs.decoding import IR, decode_text
from waveproof.specs.errors import Error, quoted
from waveproof.specs.llvm import isolation, limits, spelling
from waveproof.specs.llvm.outline import NAME, Outline
from waveproof.specs.llvm.survey import survey

Source = str | bytes | Path

_COMMON_LAYOUT = (
    "-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"
    "-v2048:2048-n32:64-S32-A5-G1"
)
LAYOUTS = {
    "amdgcn": "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128"
    + _COMMON_LAYOUT,
    "r600": "e-p:32:32" + _COMMON_LAYOUT,
}
_LAYOUT_ITEM = re.compile(r"(E|p[01345]?(?=:)|[ifva]\d*(?=:)):?(\d*):?(\d*)")
_BITCODE_MAGICS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_SKIPPED = r'"[^"]*"|;.*'  # what looks like code in a string or a comment is none
_TARGET = re.compile(rf'target\s+(triple|datalayout)\s*=\s*"([^"]*)"|{_SKIPPED}')
_HOST_MAY_SET = re.compile(r'^(?:"[^"]*"|[^"\[{<])*? (?:externally_initialized|global) ')
_LOOKS_LIKE_C = re.compile(r"^\s*(#\s*include|#define|(__)?kernel\s+void|.*__global__\s)", re.M)
_PLACE = re.compile(r"<string>:(\d+):(\d+): error: (.*)")
_FLAT_ALLOCA = re.compile(
    r"^alloca on amdgpu must be in addrspace\(5\)\n.*, align \d+(, !.*)?\n", re.M
)
_TOO_NEW = (
    f"note: this IR is from a release after LLVM {spelling.READER_VERSION}, and may be too new:"
    " waveproof knows the triple, literals and attributes of LLVM 23 and 24, and no more"
)
_DEFINITION = re.compile(rf"^define ([^@\n]*)(@{NAME})\(.*?^}}$", re.M | re.S)
_BY_TRITON = re.compile(r'\n!\d+ = distinct !DICompileUnit\([^\n"]*producer: "triton"')
_LONG_CHAIN = 200
_ATTRIBUTE_GROUP = re.compile(r"^attributes #.*", re.M)
_AGAINST_INLINING = re.compile(r'("[^"]*")|\b(?:noinline|optnone)\b')

# What older releases wrote and LLVM 22 does not upgrade. Lengths are kept, and so are columns.
_UPGRADES = {
    " call amdgpu_kernel ": " call               ",
    "cc: DW_CC_LLVM_OpenCLKernel": "cc: DW_CC_LLVM_DeviceKernel",
}
_OUTDATED = re.compile("|".join((*_UPGRADES, _SKIPPED)))


class Prepared(NamedTuple):
    """`trusted` names what LLVM did."""

    outline: Outline
    trusted: tuple[str, ...]


@functools.cache
def _configure() -> None:
    llvm.set_option("waveproof", isolation.LLVM_OPTION)


def _read(source: Source, name: str) -> tuple[str | bytes, str]:
    """Text, or else bitcode, and what to call it in messages."""
    if isinstance(source, Path):
        name = str(source)
        try:
            with source.open("rb") as file:
                source = file.read(limits.MAX_BYTES + 1)
        except OSError as error:
            raise Error(f"cannot read {name}: {error.strerror}") from None
    limits.check_size(len(source), name)
    if isinstance(source, bytes) and source.startswith(_BITCODE_MAGICS):
        return source, name
    return decode_text(source, name, IR), name


def _layout_for(triple: str, stated: str, name: str) -> str:
    """The triple's data layout. A stated one must give types the same sizes and alignments."""
    layout = LAYOUTS.get(triple.partition("-")[0])
    if layout is None:
        raise Error(f"{name}: the triple is {triple}, but only amdgcn and r600 are compiled")
    required = {found[1]: found[0] for found in _LAYOUT_ITEM.finditer(layout)}
    for found in filter(None, map(_LAYOUT_ITEM.match, stated.split("-"))):
        if found[0] != required.get(found[1]):
            raise Error(f"{name}: the data layout has {found[0]}, which {triple} does not")
    return layout


def _parse_error(error: Exception, name: str, text: str, added_columns: int) -> Error:
    said = str(error)
    if isinstance(error, UnicodeDecodeError):
        said = error.object.decode(errors="replace")
    found = _PLACE.search(said)
    if not found:
        return Error(f"{name}: this is not valid LLVM IR")
    line, column, cause = int(found[1]), int(found[2]), found[3]
    if "no longer supported" in cause:
        cause += "; give bitcode instead, which can be upgraded"
    if _LOOKS_LIKE_C.search(text):
        cause += "; this looks like C, which must be in a file whose name ends in .cl or .hip"
    column -= added_columns if line == 1 else 0
    shown = quoted("".join(text.split("\n", line)[line - 1 : line]), column - 1)
    return Error(f"{name}:{line}:{column}: error: {cause}\n{shown}")


def _assemble(text: str, code: bytes, name: str, added: str, context: Any) -> Any:
    """`added` shares the first line, which keeps the line numbers."""
    isolation.screen_text(added + text, code, name)
    try:
        return llvm.parse_assembly(added + text, context)
    except (RuntimeError, UnicodeDecodeError) as error:
        raise _parse_error(error, name, text, len(added)) from None


def _assemble_newer(text: str, name: str, added: str, context: Any) -> Any:
    text = spelling.respell(text, drops_debug_info=True)
    return _assemble(text, limits.check_nesting(text, name), name, added, context)


def _complaint(module: Any, triple: str) -> str:
    module.triple = triple
    try:
        module.verify()
    except RuntimeError as error:
        return str(error)
    return ""


def _verified(module: Any, triple: str, layout: str, name: str) -> Any:
    """An alloca may be flat, as tinygrad's are. LLVM's other checks of one then need no triple."""
    module.data_layout = layout
    complaint = _FLAT_ALLOCA.sub("", said := _complaint(module, triple))
    if said and not complaint.strip():
        complaint = _complaint(module, "")
        module.triple = triple
    if complaint:
        module.close()
        cause = ": ".join(line.strip() for line in complaint.splitlines()[:2])
        raise Error(f"{name}: invalid IR: {cause[:400]}")
    return module


def _parse(text: str, name: str, default_triple: str, context: Any) -> tuple[Any, str]:
    """A verified module, with the triple and layout that llc would give it, and any chip named."""
    code = limits.check_nesting(text, name)
    if any(old in text for old in _UPGRADES):
        text = _OUTDATED.sub(lambda found: _UPGRADES.get(found[0], found[0]), text)
    stated = {key: value for key, value in _TARGET.findall(text) if value}
    default_triple = default_triple or ("r600" if b"@llvm.r600." in code else "amdgcn-amd-amdhsa")
    triple, chip = spelling.split_triple(stated.get("triple", default_triple))
    layout = _layout_for(triple, stated.get("datalayout", ""), name)
    # The parser needs the layout, to fill in alignments.
    added = "" if "datalayout" in stated else f'target datalayout = "{layout}" '
    is_newer = stated.get("triple", triple) != triple or spelling.has_newer_producer(text)
    if is_newer:
        try:
            return _verified(
                _assemble_newer(text, name, added, context), triple, layout, name
            ), chip
        except Error as error:
            raise Error(f"{error}\n{_TOO_NEW}") from None
    try:  # Text that the parser takes as it stands is never respelt.
        module = _assemble(text, code, name, added, context)
    except Error:
        if spelling.respell(text, drops_debug_info=False) == text:
            raise
        module = _assemble_newer(text, name, added, context)
    return _verified(module, triple, layout, name), chip


def _library(source: Source, program: Any, context: Any) -> Any:
    """A library whose definitions give way to any earlier ones."""
    content, name = _read(source, "<library>")
    if isinstance(content, bytes):
        library = llvm.parse_bitcode(isolation.rewritten_bitcode(content, name), context)
    else:
        library, _ = _parse(content, name, program.triple, context)
    triple, _ = spelling.split_triple(library.triple or program.triple)
    if triple.partition("-")[0] != program.triple.partition("-")[0]:
        library.close()
        raise Error(f"{name}: the library is for {triple}, not for {program.triple}")
    # LLVM warns on standard error about any difference in spelling.
    library.triple, library.data_layout = program.triple, program.data_layout
    _set_linkage(library, "weak_any")
    return library


def _set_linkage(module: Any, linkage: str) -> None:
    for value in (*module.functions, *module.global_variables):
        is_shared = value.linkage.name not in ("internal", "private", "appending")
        if is_shared and not value.is_declaration:
            value.linkage = linkage


def _link(program: Any, libraries: Sequence[Source], context: Any) -> None:
    """The libraries may use one another. Only what the program needs of them is brought in."""
    with ExitStack() as stack:
        first, *rest = (stack.enter_context(_library(s, program, context)) for s in libraries)
        try:
            for library in rest:
                first.link_in(library)
            _set_linkage(first, "linkonce_odr")
            program.link_in(first)
        except RuntimeError as error:
            raise Error(f"the libraries cannot be linked: {str(error).strip()}") from None


def _allow_inlining(text: str) -> str:
    def strip(group: re.Match[str]) -> str:
        return _AGAINST_INLINING.sub(lambda found: found[1] or "nounwind", group[0])

    return _ATTRIBUTE_GROUP.sub(strip, text)


def _callers_first(text: str, outline: Outline, depths: Mapping[str, int]) -> str:
    """LLVM inlines in the module's order. From the callees up, a chain takes quadratic time."""
    if max(depths.values(), default=0) < _LONG_CHAIN:
        return text

    def is_callee(found: re.Match[str]) -> bool:
        is_numbered = found[2][1:].isdigit()  # these must stay in order
        return found[2] in depths and not outline.functions[found[2]].is_entry and not is_numbered

    callees = sorted(
        filter(is_callee, _DEFINITION.finditer(text)), key=lambda each: depths[each[2]]
    )
    return _DEFINITION.sub(lambda found: (callees.pop() if is_callee(found) else found)[0], text)


def _inline(module: Any, outline: Outline) -> None:
    defined = (function for function in module.functions if not function.is_declaration)
    for function, printed in zip(defined, outline.functions.values(), strict=True):
        function.add_function_attribute("alwaysinline")
        function.linkage = "external" if printed.is_entry else "internal"
    for variable in module.global_variables:  # the host may want one that no kernel names
        if variable.linkage.name.startswith("linkonce") and _HOST_MAY_SET.search(str(variable)):
            variable.linkage = variable.linkage.name.replace("linkonce", "weak")
    # No target machine is given, so nothing here depends on LLVM's code generators.
    with (
        llvm.PipelineTuningOptions() as options,
        llvm.PassBuilder(None, options) as builder,
        llvm.ModulePassManager() as passes,
    ):
        passes.add_global_dead_code_eliminate_pass()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.run(module, builder)


def prepare(
    source: Source,
    libraries: Sequence[Source],
    default_triple: str,
    name: str,
    code_object_version: int | None = None,
) -> Prepared:
    """The module as LLVM prints it, with every call inlined that can be."""
    _configure()
    content, name = _read(source, name)
    text = isolation.printed_bitcode(content, name) if isinstance(content, bytes) else content
    trusted, is_tritons = ["parsing and upgrade"], bool(_BY_TRITON.search(text))
    with ExitStack() as stack:
        context = stack.enter_context(llvm.create_context())
        module, chip = _parse(text, name, default_triple, context)
        stack.enter_context(module)
        if libraries:
            _link(module, libraries, context)
            trusted.append("linking")
        text = str(module)
        outline = Outline(text)
        depths = limits.check_calls(outline, name)
        surveyed = survey(outline)
        surveyed = surveyed._replace(notes=(*surveyed.notes, *outline.unjudged()))
        if any(depths.values()) or " = alloca " in text:
            allowed = _callers_first(_allow_inlining(text), outline, depths)
            if allowed != text:
                module = stack.enter_context(llvm.parse_assembly(allowed, context))
                outline = Outline(allowed)
            _inline(module, outline)
            outline = Outline(str(module))
            trusted += ["inlining", "SROA", "removal of dead globals"]
    outline.survey, outline.code_object_version = surveyed, code_object_version
    outline.chip, outline.is_tritons = chip, is_tritons
    return Prepared(outline, tuple(assumption("llvm", step=step) for step in trusted))
