"""Scratch memory by way of buffer instructions, as LLVM reaches it before gfx940."""

from dataclasses import replace
from functools import partial

from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.meaning.context import Context, Handler
from waveproof.specs.terms import build as T
from waveproof.specs.witness import Location
from waveproof.verify.check.gcn.code import CodeGraph
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.refinement.equality import Prover
from waveproof.verify.check.refinement.failure import Failure

ROOTS = (hsa.SCRATCH_BASE, hsa.SCRATCH_WAVE_OFFSET, hsa.SCRATCH_RESOURCE)

_RESOURCE = T.concat(
    T.add(T.extract(hsa.SCRATCH_RESOURCE, 0, 64), T.zext(hsa.SCRATCH_WAVE_OFFSET, 64)),
    T.extract(hsa.SCRATCH_RESOURCE, 64, 64),
)


def _is_transfer(name: str) -> bool:
    return has_trait(name, Trait.BUFFER) and has_trait(name, Trait.LOAD | Trait.STORE)


def restate(prover: Prover, graph: CodeGraph) -> None:
    """Such an instruction becomes a plain transfer at an offset in private memory."""
    graph.handlers = {
        name: partial(_as_private, handler, prover) if _is_transfer(name) else handler
        for name, handler in graph.handlers.items()
    }


def _as_private(handler: Handler, prover: Prover, cx: Context) -> None:
    resource, distance = cx.read(cx.inst.operands[2], 128), cx.read(cx.inst.operands[3])
    if not all(
        prover.equal(T.extract(resource, at, 64), T.extract(_RESOURCE, at, 64)) for at in (0, 64)
    ):
        handler(cx)
        return
    cx.refuse("idxen", "lds")
    lanes = cx.state.target.wave_size  # the scalar offset counts the bytes of all of them
    if distance.op != "const" or distance.value % (4 * lanes) or distance.value >> 31:
        raise Failure("scratch", f"the scalar offset {distance} is no known number of words")
    offset = cx.modifier("offset") + distance.value // lanes
    inst = replace(cx.inst, modifiers={**cx.inst.modifiers, "offset": offset})
    handler(replace(cx, inst=inst, reaches_scratch=True))


def check_address(prover: Prover, lane: Lane, inst: Instruction, transfer: Transfer) -> None:
    if not _is_transfer(inst.name):
        raise Failure("scratch", "this is no load or store of the kernel's scratch memory")
    if inst.modifiers.get("offen") and isinstance(vector := inst.operands[1], Register):
        part = lane.registers.read(Location("v", vector.first))
        if transfer.address is not part and not prover.holds(T.not_(T.slt(part, 0)), lane.facts):
            raise Failure("scratch", "a register in the address may be negative")
