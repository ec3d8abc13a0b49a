"""What each instruction leaves in flight, and which counter tells when it is done.

A wait for a count above 0 helps only while everything pending on that counter is of one stream,
and that stream finishes in order.
"""

from functools import cache
from typing import NamedTuple

from waveproof.specs.gcn.isa.chips import ISAS, Target
from waveproof.specs.gcn.isa.instruction import NULL, Instruction, Register
from waveproof.specs.gcn.isa.instruction_set import Counters
from waveproof.specs.gcn.isa.opcodes import opcode_of
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.counters import capacities, waitcnt_counts
from waveproof.specs.gcn.timing.footprint import Footprint, immediate

COUNTERS = frozenset(name for isa in ISAS for name in (*isa.counters.waitcnt, *isa.counters.sizes))
RAISES_A_COUNTER = F.SMEM | F.VMEM | F.DS | F.LDS_DIRECT | F.EXPORT | F.MESSAGE

# Streams, as bits. Scalar loads are UNORDERED, and so is a flat access on gfx9.
UNORDERED, VECTOR, LOCAL, GLOBAL_SHARE, MESSAGES, COLOUR, POSITION, PARAMETER = (
    1 << n for n in range(8)
)

_EXPORT_POSITIONS, _EXPORT_PARAMETERS = range(12, 17), range(32, 64)
_NO_REGISTER = Register("s", NULL)


class Event(NamedTuple):
    """Until it is done, `results` may be neither read nor written, and `sources` not written."""

    counter: str
    stream: int
    results: int = 0
    sources: int = 0


def is_ordered(streams: int) -> bool:
    """Whether events of these streams finish in the order in which they were issued."""
    return streams != UNORDERED and not streams & (streams - 1)


@cache
def largest_counts(target: Target) -> dict[str, int]:
    """The highest count that still waits for something."""
    return {counter: limit - 1 for counter, limit in capacities(target).items()}


def events(use: Footprint, target: Target) -> tuple[Event, ...]:
    instruction, kinds, results = use.instruction, use.kinds, use.writes
    raised = target.chip.isa.counters
    if kinds & F.SMEM:
        return (Event(raised.scalar_load, UNORDERED, results),)
    if kinds & F.VMEM:
        return _vector_events(use, raised)
    if kinds & F.DS and "gds" in instruction.modifiers:
        held = use.reads & F.VECTORS | F.EXEC_BITS
        return Event(raised.lds, GLOBAL_SHARE, results), Event(raised.export, GLOBAL_SHARE, 0, held)
    if kinds & F.DS:
        return (Event(raised.lds, LOCAL, results),)
    if kinds & F.LDS_DIRECT:
        return (Event(raised.attribute_load, LOCAL, results),)
    if kinds & F.EXPORT:
        place = immediate(instruction)
        stream = POSITION if place in _EXPORT_POSITIONS else COLOUR
        stream = PARAMETER if place in _EXPORT_PARAMETERS else stream
        return (Event(raised.export, stream, 0, use.reads & F.VECTORS | F.EXEC_BITS),)
    if kinds & F.MESSAGE:
        return (Event(raised.message, MESSAGES, results),)
    return ()


def _vector_events(use: Footprint, raised: Counters) -> tuple[Event, ...]:
    is_counted = use.traits & (Trait.LOAD | Trait.STORE) or use.instruction.name == "buffer_wbl2"
    if not (use.instruction.operands or is_counted):
        return ()  # before RDNA 4, a cache invalidation is not known to count
    only_stores = use.kinds & F.STORES and not use.writes
    counter = raised.vector_store if only_stores else raised.vector_load
    if not use.kinds & F.FLAT:
        return (Event(counter, VECTOR, use.writes),)
    if raised.flat_is_ordered:
        return Event(counter, VECTOR, use.writes), Event(raised.lds, LOCAL, use.writes)
    return Event(counter, UNORDERED, use.writes), Event(raised.lds, UNORDERED, use.writes)


def room_for(use: Footprint, target: Target) -> dict[str, int]:
    """The count to which each counter must have fallen, for it to hold this access too."""
    return {event.counter: largest_counts(target)[event.counter] for event in events(use, target)}


def write_port(use: Footprint) -> str:
    """On an ordered port, one vector load may overwrite the pending result of another."""
    if not use.kinds & F.VMEM or use.kinds & F.FLAT:
        return ""
    if Trait.SAMPLER in use.traits:
        return "sampler"
    return "ray" if Trait.RAY in use.traits else "plain"


def are_local(first: Footprint, then: Footprint) -> bool:
    """Whether both go through LDS, which answers in order."""
    is_global = "gds" in first.instruction.modifiers or "gds" in then.instruction.modifiers
    return bool(first.kinds & then.kinds & F.DS) and not is_global


def finish_in_order(first: Footprint, then: Footprint, target: Target) -> bool:
    ordered = target.chip.isa.counters.ordered_ports
    return write_port(first) == write_port(then) in ordered or are_local(first, then)


def awaited(instruction: Instruction, target: Target) -> dict[str, int]:
    """The count to which each counter has fallen when `instruction` goes ahead."""
    name = instruction.name
    if name == "s_waitcnt":
        return waitcnt_counts(target, immediate(instruction))
    if name == "s_wait_idle":
        return dict.fromkeys(capacities(target), 0)
    if fields := target.chip.isa.counters.waits.get(name):
        counts = ((counter, at.get(immediate(instruction))) for counter, at in fields.items())
        return {counter: n for counter, n in counts if n <= largest_counts(target)[counter]}
    counter = name.removeprefix("s_waitcnt_")
    if counter in COUNTERS and instruction.operands[0] == _NO_REGISTER:
        count = immediate(instruction)
    elif opcode_of(instruction, target).format == "vinterp":
        counter, count = (
            target.chip.isa.counters.attribute_load,
            instruction.modifiers.get("wait_exp", 0),
        )
    else:
        return {}
    return {counter: count} if count <= largest_counts(target)[counter] else {}
