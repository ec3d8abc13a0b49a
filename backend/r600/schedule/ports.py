"""The bundler's check of read ports and constants, and its search for bank swizzles.

Each check is one step that claims one resource, so that `prove` can run it on symbolic numbers.
`specs.r600.group_rules` states the same rules as constraints; none of its logic is used here.
"""

from collections.abc import Sequence

from waveproof.specs.r600.group_rules import PAIRED_CONSTANTS, ConstantPorts, Kind, Read, Shape

FREE = -1
CYCLES, CHANNELS = 3, 4
LITERAL_WORDS = 4

# For slots x to w and for slot t: by swizzle, the cycle in which each operand is read.
CYCLE_CHOICES = tuple(
    [tuple(map(int, digits)) for digits in row.split()]
    for row in ("012 021 120 102 201 210", "210 122 212 221")
)


def claim_port(ports: list[int], cycle: int, channel: int, address: int) -> bool:
    """A port carries one register in each cycle, to any number of operands."""
    port = CHANNELS * cycle + channel
    if ports[port] == FREE:
        ports[port] = address
    return ports[port] == address


def claim_constant(ports: list[int], address: int, channel: int, channels: int) -> bool:
    """A port carries `channels` adjacent channels of one constant, for the whole group."""
    wanted = (address << 2) + (channel & -channels)
    for port, held in enumerate(ports):
        if held == FREE:
            ports[port] = wanted
        if ports[port] == wanted:
            return True
    return False


def claim_literal(words: list[int], bits: int) -> bool:
    """Operands with the same bits share a word."""
    if bits not in words:
        words.append(bits)
    return len(words) <= LITERAL_WORDS


def constants_fit(shape: Shape, limits: ConstantPorts) -> bool:
    ports = [FREE] * limits.ports
    for reads in shape.instructions:
        for kind, address, channel in reads:
            if kind is Kind.CONSTANT and not claim_constant(
                ports, address, channel, limits.channels
            ):
                return False
    return True


def claim_operands(
    ports: list[int], reads: Sequence[Read], cycles: Sequence[int], is_trans: bool
) -> bool:
    """Slot t spends its first cycles on constants, of which it takes two at most."""
    constants = 0
    if is_trans:
        constants = sum(read.kind is Kind.CONSTANT or read.kind is Kind.IMMEDIATE for read in reads)
    for position, (kind, address, channel) in enumerate(reads):
        cycle = cycles[position]
        if kind is Kind.REGISTER:
            if position == 1 and not is_trans and reads[1] == reads[0]:
                continue
            if cycle < constants or not claim_port(ports, cycle, channel, address):
                return False
        elif kind is Kind.FORWARDED:
            if cycle < constants:
                return False
        elif kind is Kind.QUEUE and (is_trans or cycle != 0):
            return False
    return constants <= 2


def choose_swizzles(
    shape: Shape, limits: ConstantPorts = PAIRED_CONSTANTS
) -> tuple[int, ...] | None:
    """A swizzle for each instruction, or None only if no choice at all is legal."""
    if not constants_fit(shape, limits) or _is_crowded(shape):
        return None
    return _search(shape, 0, [FREE] * (CYCLES * CHANNELS), set())


def _is_crowded(shape: Shape) -> bool:
    """Whether a channel has more registers than cycles, which is why most searches would fail."""
    reads = {read for reads in shape.instructions for read in reads if read.kind is Kind.REGISTER}
    channels = [read.channel for read in reads]
    return len(reads) > CYCLES and max(map(channels.count, range(CHANNELS))) > CYCLES


def _search(
    shape: Shape, instruction: int, ports: list[int], failed: set[tuple[int, ...]]
) -> tuple[int, ...] | None:
    if instruction == len(shape.instructions):
        return ()
    # What follows depends only on the ports that are taken, so no state is tried twice.
    state = (instruction, *ports)
    if state not in failed:
        reads, is_trans = shape.instructions[instruction], shape.is_trans(instruction)
        for swizzle, cycles in enumerate(CYCLE_CHOICES[is_trans]):
            claimed = ports.copy()
            if claim_operands(claimed, reads, cycles, is_trans):
                rest = _search(shape, instruction + 1, claimed, failed)
                if rest is not None:
                    return swizzle, *rest
        failed.add(state)
    return None
