"""A module of kernels, compiled to a loadable code object."""

from collections.abc import Sequence

from waveproof.backend.driving import Options, Output, Spread
from waveproof.backend.gcn.abi.entry import enter_kernel
from waveproof.backend.gcn.emit.kernel import witness_writer
from waveproof.backend.gcn.emit.text import show_module
from waveproof.backend.gcn.pipeline import compile_kernels
from waveproof.backend.mc.writer import write_code_object
from waveproof.backend.passes.layout import lay_out_variables
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.ir.program import Module
from waveproof.specs.objects.metadata import hsa_metadata


def compile_module(
    module: Module, targets: Sequence[Target], options: Options, spread: Spread = map
) -> Output:
    data, target = lay_out_variables(module.variables), targets[0]
    kernels = compile_kernels(
        module.kernels, targets, data.variables, enter_kernel, options, spread
    )
    built, version = [kernel.built for kernel in kernels], module.code_object_version
    formats = module.kernels[0].printf_formats
    metadata = hsa_metadata(target, (each.metadata for each in built), version, formats)
    witness = witness_writer(kernels) if options.with_witness else None
    binary = write_code_object(target, built, data, metadata, version, witness)
    listed = [(kernel.built, kernel.code) for kernel in kernels]
    return Output(binary, lambda: show_module(listed, data, metadata, target, version))
