"""A kernel that preloads arguments has two entries. The proof starts at the first.

Firmware that preloads skips the prologue. If that only loads words to where the firmware would have
put them, then a run from the second entry is also the rest of a run from the first.
"""

from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.abi.descriptor import enabled_user_sgprs
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.timing.footprint import immediate
from waveproof.specs.ir import inputs
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Location
from waveproof.verify.check.gcn.memory.segments import readable_size
from waveproof.verify.check.refinement.failure import Unprovable

_LOADS = frozenset(f"s_load_b{32 << n}" for n in range(5))


def check_prologue(image: CodeObject, kernel: LoadedKernel) -> None:
    descriptor = kernel.descriptor
    if not (preloaded := dict(hsa.preloaded_registers(descriptor))):
        return
    end = 4 * (descriptor["user_sgpr_kernarg_preload_offset"] + len(preloaded))
    has_room = enabled_user_sgprs(descriptor) <= descriptor["user_sgpr_count"]
    if not has_room or end > readable_size(descriptor["kernarg_size"]):
        raise Unprovable("descriptor", "more is preloaded than the segment or the user SGPRs hold")
    launched = dict(hsa.entry_registers(descriptor, kernel.target))
    address, second = kernel.entry, hsa.preloading_entry(kernel)
    while address < second:
        inst = decode(image.image, address, kernel.target)
        address += inst.size
        if inst.name == "s_branch" and address + 4 * immediate(inst) == second:
            return
        if inst.name not in ("s_nop", "s_waitcnt") and not _preloads(inst, launched, preloaded):
            message = "firmware that preloads arguments skips this, and does not do the same"
            raise Unprovable("descriptor", message, inst.address)
    if address != second:
        raise Unprovable("descriptor", "the entry after preloading is inside an instruction")


def _preloads(
    inst: Instruction, launched: dict[Location, Term], preloaded: dict[Location, Term]
) -> bool:
    if inst.name not in _LOADS or inst.operands[2] is not None:
        return False
    target, base = inst.operands[:2]
    assert isinstance(target, Register) and isinstance(base, Register)
    halves = [T.extract(inputs.KERNARG_POINTER, low, 32) for low in (0, 32)]
    offset = inst.modifiers.get("offset", 0)
    return [launched.get(Location("s", base.first + n)) for n in range(2)] == halves and all(
        preloaded.get(Location("s", target.first + n))
        is inputs.segment_word("kernarg", offset + 4 * n)
        for n in range(target.size)
    )
