"""Scratch memory by way of buffer instructions, as LLVM reaches it before gfx940."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial

from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.gcn.timing.footprint import CONTROL, EXEC_BITS, register_bits
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.gcn.code import Code, CodeGraph
from waveproof.verify.check.gcn.execute import execute
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.registers import Registers
from waveproof.verify.check.refinement.equality import Prover
from waveproof.verify.check.refinement.failure import Failure

ROOTS = (hsa.SCRATCH_BASE, hsa.SCRATCH_WAVE_OFFSET, hsa.SCRATCH_RESOURCE)

_RESOURCE = hsa.WAVE_SCRATCH_RESOURCE


def _is_transfer(name: str) -> bool:
    return has_trait(name, Trait.BUFFER) and has_trait(name, Trait.LOAD | Trait.STORE)


def restate(prover: Prover, graph: CodeGraph) -> None:
    """Such an instruction becomes a plain transfer at an offset in private memory."""
    graph.handlers = {
        name: partial(_as_private, handler, prover) if _is_transfer(name) else handler
        for name, handler in graph.handlers.items()
    }


def _is_scratch(prover: Prover, resource: Term) -> bool:
    halves = ((T.extract(resource, at, 64), T.extract(_RESOURCE, at, 64)) for at in (0, 64))
    return all(prover.equal(found, wanted) for found, wanted in halves)


def _as_private(handler: Handler, prover: Prover, cx: Context) -> None:
    resource, distance = cx.read(cx.inst.operands[2], 128), cx.read(cx.inst.operands[3])
    if not _is_scratch(prover, resource):
        handler(cx)
        return
    cx.refuse("idxen", "lds")
    lanes = cx.state.target.wave_size  # the scalar offset counts the bytes of all of them
    zero, (base, count) = T.const(0, 32), T.split_offset(distance)
    frames = {zero: zero, hsa.scaled_stack_pointer(cx.state.target): hsa.STACK_POINTER}
    if base not in frames or count % (4 * lanes) or not 0 <= count < 1 << 30:
        raise Failure("scratch", f"the scalar offset {distance} is no known number of words")
    handler(replace(cx, scratch_offset=T.add(frames[base], count // lanes)))


def check_address(prover: Prover, lane: Lane, inst: Instruction, transfer: Transfer) -> None:
    if not _is_transfer(inst.name):
        raise Failure("scratch", "this is no load or store of the kernel's scratch memory")
    if inst.modifiers.get("offen") and isinstance(vector := inst.operands[1], Register):
        part = lane.registers.read(Location("v", vector.first))
        if transfer.address is not part and not prover.holds(T.not_(T.slt(part, 0)), lane.facts):
            raise Failure("scratch", "a register in the address may be negative")


def check_fixed(
    prover: Prover,
    code: Code,
    at_entry: Sequence[Holds],
    resource: Register,
    others: Container[int],
) -> None:
    """It is set up in the kernel's first straight line, before any of the `others`, and for good.

    So it is right even where no lane is active, and no walk would look at it.
    """
    bits, address = register_bits([resource]), code.entry
    writers = {at for at, use in code.uses.items() if use.writes & bits}
    entries = Counter(at for following in code.successors.values() for at in following)
    entries[code.entry] += 1
    registers = Registers(code, prover.roots)
    for holds in at_entry:
        registers.assume(holds)
    while writers and entries[address] == 1 and address not in others:
        use = code.uses[address]
        if use.kinds & CONTROL or use.writes & EXEC_BITS:
            break
        execute(registers, use.instruction, lambda load: registers.junk(8 * load.size), active=True)
        writers.discard(address)
        (address,) = code.successors[address]
    words = (registers.read(Location("s", resource.first + n)) for n in range(resource.size))
    if writers or not _is_scratch(prover, T.concat(*words)):
        raise Failure("scratch", "the whole wave spills through a resource that is not its own")
