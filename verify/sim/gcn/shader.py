"""Runs one work-group of a PAL shader, as its note asks for it.

An object does not say what a shader's arguments are, so the shader's IR comes with it. A
signalling NaN is treated as in IEEE mode.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.gcn.abi import hsa, pal
from waveproof.specs.gcn.abi.pal_stages import Pipeline
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning import graphics
from waveproof.specs.gcn.meaning.context import Context
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Kernel, Shader
from waveproof.specs.objects.model import CodeObject, Descriptor, LoadedKernel
from waveproof.specs.terms.evaluate import Lanes, lanes_of
from waveproof.specs.witness import Location
from waveproof.verify.sim.gcn.execute import Executor
from waveproof.verify.sim.gcn.machine import LaunchState, Machine
from waveproof.verify.sim.gcn.registers import scalar, variable
from waveproof.verify.sim.gcn.shader_world import LaneOutput, World
from waveproof.verify.sim.gcn.steps import PreparedCode, PreparedInstruction
from waveproof.verify.sim.grid import Grid
from waveproof.verify.sim.hsa import Dispatch
from waveproof.verify.sim.launch import MAX_STEPS, load_image
from waveproof.verify.sim.memory import LOCAL_APERTURE, PRIVATE_APERTURE, GlobalMemory

_RAW_BUFFER = 0x31014FAC  # the last word of a resource: 32-bit data, range-checked in bytes


def buffer_resource(memory: GlobalMemory, array: Lanes) -> list[int]:
    """Map `array`, and return the four words through which a shader reaches it."""
    address = memory.map("a buffer", array.reshape(-1).view(np.uint8))
    return [address % (1 << 32), address >> 32, array.nbytes, _RAW_BUFFER]


def run_shader(
    code: CodeObject,
    kernel: Kernel,
    lanes: int,
    scalars: Sequence[int],
    vectors: Sequence[Any],
    *,
    memory: GlobalMemory | None = None,
    attributes: Lanes | None = None,
    max_steps: int = MAX_STEPS,
) -> list[LaneOutput]:
    """`scalars` has the words of the `inreg` arguments, and `vectors` those of the others, by lane.

    `attributes` is as `World` has it. Buffers in `memory` are updated in place.
    """
    shader, memory = pal.shader_of(kernel), memory or GlobalMemory()
    words = sum(len(each.roots) for each in shader.vector_inputs)
    if (len(scalars), len(vectors)) != (shader.scalar_words, words):
        raise Error(f"{kernel.name} takes {shader.scalar_words} scalar and {words} vector words")
    if code.open_words:
        raise Unsupported("the code has an absolute address, which a driver must fill in")
    loaded = code.kernels[kernel.name]
    launch = _launch_of(code, kernel)
    loaded = replace(loaded, descriptor=launch | {"ieee_mode": 1})
    apertures = {inputs.LOCAL_APERTURE: LOCAL_APERTURE, inputs.PRIVATE_APERTURE: PRIVATE_APERTURE}
    dispatch = Dispatch(memory, {}, apertures, launch["group_segment_fixed_size"])
    address, private_size = load_image(code, memory)[0], launch["private_segment_fixed_size"]
    job = LaunchState(
        _ShaderSteps(code, loaded, shader), dispatch, address, private_size, max_steps, False
    )
    (batch,) = Grid((lanes,), (lanes,)).batches(loaded.target.wave_size)
    machine = Machine(job, batch)

    world = World(machine.executor.spaces, len(batch.launched), batch.wave_size)
    world.flushes = launch["float_denorm_mode_32"] == 0
    if attributes is not None:
        world.attributes = np.ascontiguousarray(attributes, np.float32)
    machine.executor = _QuadExecutor(machine.registers, world, machine.executor.scratch)
    _fill_registers(machine, kernel, scalars, vectors)
    if private_size and not loaded.target.has(Feature.ARCHITECTED_SCRATCH):
        _provide_scratch(machine, kernel)
    machine.run()
    return world.outputs[:lanes]


def _launch_of(code: CodeObject, kernel: Kernel) -> Descriptor:
    """The driver is taken to do as the IR expects, wherever the note leaves something open."""
    loaded, stage = code.kernels[kernel.name], pal.shader_of(kernel).stage
    stated = Pipeline(code.metadata).launch(stage, loaded.target) if loaded.is_shader else None
    if stated is None:
        raise Error(f"the object has no PAL note that describes its {stage} stage")
    if stage == "ps" and pal.would_hang(stated["ps_input_ena"]):
        raise Error("SPI_PS_INPUT_ENA lacks the interpolation that the chip needs")
    wanted = pal.describe_shader(kernel, loaded.target, uses_scratch=False)
    most = {"group_segment_fixed_size": loaded.target.chip.lds, "next_free_vgpr": 256}
    return wanted | most | stated


def _fill_registers(
    machine: Machine, kernel: Kernel, scalars: Sequence[int], vectors: Sequence[Any]
) -> None:
    registers, launch = machine.registers, machine.job.steps.kernel.descriptor
    registers.widen()
    # The machine has started as for a kernel.
    for location, _ in hsa.entry_registers(launch, machine.job.steps.target):
        registers.pop(variable(location), None)
    for number, value in enumerate(scalars):
        registers[scalar(number)] = lanes_of(value, 32)
    places, _ = pal.vector_registers(kernel, launch.get("ps_input_addr", 0))
    disabled = ~launch.get("ps_input_ena", -1) & 0xFFFF
    given, count = iter(vectors), int(machine.batch.launched.sum())
    for number, each in enumerate(pal.shader_of(kernel).vector_inputs):
        for root, value in zip(each.roots, given, strict=False):
            if root in places and not disabled >> number & 1:
                name = variable(Location("v", places[root]))
                filled = registers[name].copy()
                filled.reshape(-1)[:count] = value
                registers[name] = filled


def _provide_scratch(machine: Machine, kernel: Kernel) -> None:
    """The table goes wherever the shader's arguments say that it is."""
    shader, registers = pal.shader_of(kernel), machine.registers
    roots = machine.executor.scratch.roots()
    table = scalar(pal.table_register(shader))
    low = int(registers[table].reshape(-1)[0])
    registers[table] = lanes_of(low, 32)
    registers[scalar(pal.wave_offset_register(shader))] = roots[hsa.SCRATCH_WAVE_OFFSET]
    high = pal.table_high_half(kernel)
    start = (machine.job.load_address >> 32 if high is None else high) << 32 | low & ~3
    entry = np.frombuffer(int(roots[hsa.SCRATCH_RESOURCE][0]).to_bytes(16, "little"), np.uint8)
    place = start + pal.scratch_entry_offset(shader.stage)
    machine.job.dispatch.memory.map_at(place, "the driver's table", entry, writable=False)


class _ShaderSteps(PreparedCode):
    """Just past the code stands an end that takes the result, if the shader has one."""

    def __init__(self, code: CodeObject, kernel: LoadedKernel, shader: Shader) -> None:
        super().__init__(code, kernel)
        self._end = kernel.entry + kernel.size
        self._instructions[self._end] = Instruction("s_endpgm", address=self._end, size=4)
        self.handlers = graphics.SHADER_HANDLERS | {"s_endpgm": partial(self._leave, shader)}

    def _leave(self, shader: Shader, cx: Context) -> None:
        if cx.inst.address == self._end:
            if not shader.results:
                raise Error("control leaves the code")
            graphics.returned(shader, cx)
        cx.special("end")


class _QuadExecutor(Executor):
    """Provides what `graphics.in_quad` names."""

    def execute(self, step: PreparedInstruction) -> list[Lanes]:
        registers, inst = self.registers, step.instruction
        if has_trait(inst.name, Trait.INTERPOLATES) and not step.accesses:
            first_of_quad = np.arange(registers.wave_size) & ~3
            for vgpr in (each.first for each in inst.operands[1::2] if isinstance(each, Register)):
                value = registers.by_lane(registers[variable(Location("v", vgpr))])
                for lane in range(3):
                    registers[variable(graphics.in_quad(lane, vgpr))] = value[
                        :, first_of_quad + lane
                    ]
        return super().execute(step)
