"""Reads LLVM IR, as text or bitcode, into the form of `specs.ir.program`."""

from collections.abc import Sequence

from waveproof.specs.errors import Error
from waveproof.specs.ir.llvm import Source, prepare
from waveproof.specs.ir.lower import lower_kernel
from waveproof.specs.ir.program import Module
from waveproof.specs.ir.shader import pal_metadata


def read_module(
    source: Source,
    *,
    track_poison: bool = False,
    libraries: Sequence[Source] = (),
    default_triple: str = "",
    name: str = "<input>",
) -> Module:
    """Every kernel and shader of `source`. A `str` is the text itself.

    With `track_poison`, `Require` statements say when behaviour is undefined. `default_triple` is
    for a module that names none: amdhsa if not given, or r600 if it calls R600's intrinsics.
    Messages call the source `name`, unless it is a path.
    """
    outline, trusted = prepare(source, libraries, default_triple, name)
    functions = outline.functions.values()
    try:
        kernels = [lower_kernel(outline, f, track_poison) for f in functions if f.is_entry]
    except RecursionError:
        raise Error("the module's named types are nested too deeply") from None
    if not kernels:
        raise Error("the module defines no kernel: a kernel is a `define amdgpu_kernel` function")
    attributes = kernels[0].attributes
    return Module(
        kernels,
        outline.triple,
        attributes.get("target-cpu", ""),
        attributes.get("target-features", ""),
        min(kernel.code_object_version for kernel in kernels),
        trusted,
        pal_metadata(outline) if kernels[0].shader else None,
    )
