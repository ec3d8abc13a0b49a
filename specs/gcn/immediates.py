"""Immediates that assembly writes in a symbolic form."""

from waveproof.specs.gcn import symbols
from waveproof.specs.gcn.chips import Target
from waveproof.specs.gcn.counters import counter_limits, pack_waitcnt, unpack_waitcnt
from waveproof.specs.gcn.formats import GENERATIONS
from waveproof.specs.gcn.opcodes import Opcode


def show_immediate(value: int, field: str, opcode: Opcode, target: Target) -> str:
    if field == "export":
        return symbols.export_targets(GENERATIONS[opcode.isa])[value]
    if field == "attribute":
        return f"attr{value // 4}.{symbols.CHANNELS[value % 4]}"
    if field == "parameter":
        return symbols.INTERPOLATION_PARAMETERS[value]
    if opcode.name == "s_waitcnt":
        counts = unpack_waitcnt(target, value)
        if pack_waitcnt(target, **counts) == value:
            return " ".join(
                f"{name}({count})" for name, count in (counts or counter_limits(target)).items()
            )
    return str(value) if field == "target" or 0 <= value <= 64 else f"{value & 0xFFFF:#x}"
