"""Runs an Evergreen or Cayman kernel over a grid, with the arguments laid out as Mesa has them.

Code that breaks a rule of the chip is an error, even where it would give the right answer.
"""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.objects.elf import round_up
from waveproof.specs.r600 import abi
from waveproof.specs.r600.encoding.decode import decode
from waveproof.specs.r600.program import REGISTERS, AluClause, CodeObject, Control
from waveproof.verify.check.r600.legality import check_kernel
from waveproof.verify.check.verdict import Status
from waveproof.verify.sim.arguments import Parameter, bind_arguments, natural_parameters
from waveproof.verify.sim.grid import BATCH_LANES, Grid
from waveproof.verify.sim.memory import GlobalMemory, Slabs
from waveproof.verify.sim.r600_wave import R600Dispatch, Waves
from waveproof.verify.sim.watch import Watcher

MAX_STEPS = 20_000_000


def run(
    code: CodeObject,
    kernel: str,
    global_size: Sequence[int],
    local_size: Sequence[int],
    args: Sequence[Any],
    global_offset: Sequence[int] = (0, 0, 0),
    max_steps: int = MAX_STEPS,
    watcher: Watcher | None = None,
    progress: Callable[[int], None] | None = None,
) -> None:
    """`max_steps` bounds the control instructions and ALU groups that one wave may run."""
    if kernel not in code.kernels:
        raise Error(f"no kernel named {kernel!r}; the object has: {', '.join(code.kernels)}")
    for finding in check_kernel(code, kernel).findings:
        if finding.status != Status.PROVED:
            place = "" if finding.address is None else f" at {finding.address:#x}"
            refusal = Error if finding.status == Status.REFUTED else Unsupported
            raise refusal(f"kernel {kernel} cannot run: {finding.rule}{place}: {finding.message}")
    loaded, chip = code.kernels[kernel], code.chip
    grid = Grid(global_size, local_size, global_offset)
    grid.require(1024, uniform=True)
    if not isinstance(args, list | tuple):
        raise Error(f"the arguments must be a list or a tuple, not {type(args).__name__}")
    parameters = [Parameter(*each) for each in loaded.parameters]
    parameters = parameters or natural_parameters(args, abi.ARGUMENTS_OFFSET, pointer=4)
    bound = bind_arguments(parameters, args, loaded.local_size, pointer_bits=32)
    if bound.local_size > chip.local_size:
        raise Error(
            f"a work-group needs {bound.local_size} bytes of LDS; there are {chip.local_size}"
        )
    bound.put(0, struct.pack("<9I", *grid.groups, *grid.size, *grid.group_size))
    offsets = (offset & 0xFFFFFFFF for offset in grid.offset)
    bound.put(round_up(len(bound.segment), 4), struct.pack("<4I", grid.dimensions, *offsets))

    buffers = {
        abi.GLOBAL_BUFFER: bound.memory,
        abi.CODE_BUFFER: _read_only("the code object", code.text),
        abi.ARGUMENT_BUFFER: _read_only("the arguments", bytes(bound.segment)),
    }
    constants = np.frombuffer(bound.segment, "<u4").astype(np.uint64)
    program = decode(loaded.code, chip)
    # llc does not always declare the registers that it reaches through AR.
    registers = REGISTERS if _is_indexed(program) else max(loaded.registers, abi.FIRST_PRIVATE_ROW)
    dispatch = R600Dispatch(
        kernel, program, chip, buffers, constants, registers, max_steps, watcher, progress
    )
    # Lanes that only fill a wave are left out, so small groups come many more to a batch.
    sparseness = max(chip.wave_size // math.prod(grid.group_size), 1)
    for batch in grid.batches(chip.wave_size, BATCH_LANES * sparseness):
        local = Slabs("LDS", bound.local_size, batch.group_of_lane)
        # The nth waves of all groups run as one. Within a group, waves take turns at barriers.
        shape = (int(batch.group_of_lane[-1]) + 1, -1, chip.wave_size)
        by_wave = np.arange(len(batch.launched)).reshape(shape).swapaxes(0, 1)
        running = [Waves(dispatch, batch, local, n[batch.launched[n]]).run() for n in by_wave]
        with np.errstate(all="ignore"):
            while running:
                running = [each for each in running if next(each, False)]


def _is_indexed(program: Sequence[Control]) -> bool:
    groups = (group for c in program if isinstance(c, AluClause) for group in c.groups)
    return any(i.opcode.name == "MOVA_INT" for group in groups for i in group.instructions)


def _read_only(name: str, content: bytes) -> GlobalMemory:
    memory = GlobalMemory(32)
    memory.map_at(0, name, np.frombuffer(content, np.uint8), writable=False)
    return memory
