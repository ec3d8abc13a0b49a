"""A module of shaders, compiled to a relocatable object for PAL."""

from collections.abc import Sequence
from functools import partial

from waveproof.backend.driving import Options, Output, Spread
from waveproof.backend.gcn.abi.shader import enter_shader
from waveproof.backend.gcn.emit.kernel import witness_writer
from waveproof.backend.gcn.pipeline import compile_kernels
from waveproof.backend.mc.pal_object import PalObject
from waveproof.backend.passes.layout import lay_out_variables, require_constants
from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.abi import pal
from waveproof.specs.gcn.abi.pal_stages import Pipeline
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir.program import Module
from waveproof.specs.objects.model import Descriptor

# Several shaders of one stage share its part of the note, which must be enough for each.
_AMOUNTS = (
    *("next_free_vgpr", "next_free_sgpr", "reserve_flat_scratch"),
    *("private_segment_fixed_size", "group_segment_fixed_size"),
)


def compile_module(
    module: Module, targets: Sequence[Target], options: Options, spread: Spread = map
) -> Output:
    target = targets[0]
    if not target.has(Feature.GRAPHICS):
        # A PAL note cannot say where the accumulators start.
        raise Unsupported(f"shaders are not compiled for {target.chip.name}, which has no graphics")
    if target.has(Feature.UNMODELLED_GRAPHICS):
        raise Unsupported(f"shaders are not compiled for {target.chip.name}: only kernels are")
    pipeline = Pipeline.of_module(module.pal_metadata)
    enter = partial(enter_shader, _placed_inputs(module, pipeline))
    for kernel in module.kernels:
        require_constants(kernel, "a shader")
    data = lay_out_variables(v for v in module.variables if not (v.may_change or v.pointers))
    shaders = compile_kernels(module.kernels, targets, data.variables, enter, options, spread)
    most: dict[str, Descriptor] = {}
    for kernel, shader in zip(module.kernels, shaders, strict=True):
        stage, launch = pal.shader_of(kernel).stage, shader.built.descriptor
        earlier = most.get(stage, launch)
        most[stage] = launch | {n: max(launch[n], earlier[n]) for n in _AMOUNTS if n in launch}
        pipeline.record(stage, kernel.name, most[stage], target)
    made = PalObject(target, [shader.built for shader in shaders], data, pipeline)

    def assembly() -> str:
        return made.listing([(shader.built, shader.code()) for shader in shaders])

    return Output(made.binary(witness_writer(shaders) if options.with_witness else None), assembly)


def _placed_inputs(module: Module, pipeline: Pipeline) -> int:
    """The bits of SPI_PS_INPUT_ADDR that every pixel shader will find set."""
    placed = pipeline.placed_pixel_inputs()
    for kernel in () if pipeline.has_named_fields else module.kernels:
        if pal.shader_of(kernel).stage == "ps":
            placed |= pal.pixel_inputs(kernel)[1]
    return placed
