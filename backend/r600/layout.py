"""Addresses for a kernel's objects: in LDS, in registers, and at the start of `.text`."""

from typing import NamedTuple

from waveproof.backend.passes.layout import lay_out, lay_out_variables, require_constants
from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.program import Kernel, Space
from waveproof.specs.objects.elf import round_up
from waveproof.specs.r600.abi import FIRST_PRIVATE_ROW, ROW_BYTES
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.program import USABLE_REGISTERS

_NULL_GUARD = 16  # bytes before the first constant, so that none has the address of null


class KernelMemory(NamedTuple):
    """Where a kernel's objects are. `private` are the registers that private memory takes."""

    addresses: dict[str, int]
    private: range
    local_size: int


def place_objects(kernel: Kernel, chip: Chip, data: bytearray) -> KernelMemory:
    """Appends the kernel's constants to `data`."""
    require_constants(kernel, "R600")
    constants = lay_out_variables(kernel.objects)
    layout = lay_out(kernel, constants.variables)
    if layout.local_size > chip.local_size:
        raise Unsupported(
            f"it needs {layout.local_size} bytes of LDS; the limit is {chip.local_size}"
        )
    align = max((item.align for item in kernel.objects if item.space == Space.PRIVATE), default=1)
    start = round_up(ROW_BYTES * FIRST_PRIVATE_ROW, align)
    private = range(start // ROW_BYTES, -(-(start + layout.private_size) // ROW_BYTES))
    if private.stop > USABLE_REGISTERS:
        raise Unsupported(
            f"its {layout.private_size} bytes of private memory need {private.stop} registers; "
            f"the limit is {USABLE_REGISTERS}"
        )
    if constants.content:
        data += bytes(round_up(max(len(data), _NULL_GUARD), constants.align) - len(data))
    bases = {Space.LOCAL: 0, Space.PRIVATE: start}
    addresses = {
        item.name: bases.get(item.space, len(data)) + layout.offsets[item.name]
        for item in kernel.objects
    }
    data += constants.content + bytes(-len(constants.content) % 4)
    return KernelMemory(addresses, private, layout.local_size)
