"""Reads LLVM IR, as text or bitcode, into the form of `specs.ir.program`."""

import re
from collections.abc import Sequence

from waveproof.specs.assumptions import assumption
from waveproof.specs.errors import Error, Unsupported, together
from waveproof.specs.ir.builder import Builder, Reading
from waveproof.specs.ir.program import Kernel, MemoryObject, Module, with_pointees
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.lower.function import lower_kernel
from waveproof.specs.llvm.lower.variables import is_exported, symbol_of
from waveproof.specs.llvm.outline import Function, Outline
from waveproof.specs.llvm.prepare import Source, prepare
from waveproof.specs.llvm.shortfalls import shortfalls

_NO_KERNEL = "the module defines no kernel: a kernel is a `define amdgpu_kernel` function"
_BEFORE_TYPE = re.compile(r"^(?:\S+ )*?(?:global|constant|alias|ifunc) ")


def read_module(
    source: Source,
    *,
    track_poison: bool = False,
    libraries: Sequence[Source] = (),
    default_triple: str = "",
    name: str = "<input>",
    code_object_version: int | None = None,
    takes_functions: bool = False,
) -> Module:
    """Every kernel and shader of `source`. A `str` is the text itself.

    With `track_poison`, `Require` statements say when behaviour is undefined. `default_triple` is
    for a module that names none: amdhsa if not given, or r600 if it calls R600's intrinsics.
    Messages call the source `name`, unless it is a path. With `takes_functions`, a module that has
    no kernel and no shader gives its exported functions.
    """
    outline, trusted = prepare(source, libraries, default_triple, name, code_object_version)
    functions, reading = (
        outline.functions.values(),
        Reading.POISON if track_poison else Reading.PLAIN,
    )
    if not takes_functions and any(each.is_callable for each in functions):
        raise Error(f"{_NO_KERNEL}, and only `verify` takes a module of plain functions")
    try:
        kernels = _kernels(outline, [f for f in functions if f.is_entry], reading)
        variables, left_out = _variables(outline, kernels)
    except RecursionError:
        raise Error("the module's named types are nested too deeply") from None
    if not kernels:
        raise Error(_NO_KERNEL)
    if kernels[0].shader:
        from waveproof.specs.llvm.lower.shader.registers import pal_metadata
    if any(kernel.flat_arguments for kernel in kernels):
        trusted += (assumption("flat-arguments"),)
    if any(kernel.saturates for kernel in kernels):
        trusted += (assumption("saturation"),)
    for kernel in kernels:
        kernel.mcpu = kernel.attributes.get("target-cpu", "")
    chips = dict.fromkeys(kernel.mcpu for kernel in kernels if kernel.mcpu)
    return Module(
        kernels,
        outline.triple,
        " and ".join(chips),
        min(kernel.code_object_version for kernel in kernels),
        trusted,
        pal_metadata(outline) if kernels[0].shader else None,
        variables,
        (*outline.survey.notes, *left_out),
    )


def _kernels(outline: Outline, entries: list[Function], reading: Reading) -> list[Kernel]:
    kernels, refusals = [], []
    for function in entries:
        try:
            kernels.append(lower_kernel(outline, function, reading))
        except Unsupported as first:
            refusals += [first, *shortfalls(outline, function)]
    if refusals:
        raise together(refusals)
    return kernels


def _variables(outline: Outline, kernels: list[Kernel]) -> tuple[list[MemoryObject], list[str]]:
    """The variables that a kernel or the host can reach, and a note on each that cannot be read."""
    used = {item.symbol for kernel in kernels for item in kernel.objects if item.is_global}
    frame = Frame(outline, Kernel("", []), Builder(Reading.PLAIN), [])
    found, notes = [], []
    for name, text in outline.definitions.items():
        if name[0] != "@" or name.startswith("@llvm."):
            continue
        words = frozenset(_BEFORE_TYPE.findall(text)[0].split())
        is_defined = not words & {"external", "extern_weak", "alias", "ifunc", "addrspace(3)"}
        if is_defined and (symbol_of(name) in used or is_exported(words)):
            try:
                found.append(frame.variables.named(name))
            except Unsupported as cause:
                notes.append(f"the exported {name} is neither compiled nor checked: {cause}")
    reached = with_pointees(found)
    return [item for item in frame.kernel.objects if item in reached], notes
