"""Arguments that the firmware puts in SGPRs, and the prologue for firmware that cannot."""

from collections.abc import Iterable

from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.abi.descriptor import MAX_USER_SGPRS, enabled_user_sgprs
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.timing.counters import pack_waitcnt
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Kernel
from waveproof.specs.objects.model import Descriptor
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def ask_for_preloading(
    descriptor: Descriptor, kernel: Kernel, target: Target, roots: Iterable[Term]
) -> None:
    """As many of the leading `inreg` arguments as fit, up to the last word that is used."""
    if not target.has(Feature.KERNARG_PRELOAD):
        return
    limit = min(kernel.preloaded_size, 4 * (MAX_USER_SGPRS - enabled_user_sgprs(descriptor)))
    if offsets := [offset for offset in hsa.kernarg_offsets(roots) if offset < limit]:
        descriptor["user_sgpr_kernarg_preload_length"] = max(offsets) // 4 + 1
        hsa.count_launch_registers(descriptor, target)


def prologue(descriptor: Descriptor, target: Target, start: CodeBlock) -> list[CodeBlock]:
    """The blocks that go before `start`, where the firmware that preloads enters."""
    if not (preloaded := hsa.preloaded_registers(descriptor)):
        return []
    low = T.extract(inputs.KERNARG_POINTER, 0, 32)
    launched = {term: place for place, term in hsa.entry_registers(descriptor, target)}
    pointer, code, done = Register("s", launched[low].number, 2), [], 0
    while done < len(preloaded):
        first = preloaded[done].location.number
        size = next(n for n in (8, 4, 2, 1) if done + n <= len(preloaded) and not first % min(n, 4))
        operands = Register("s", first, size), pointer, None
        code.append(Instruction(f"s_load_b{32 * size}", operands, {"offset": 4 * done}))
        done += size
    code += (
        Instruction("s_waitcnt", (pack_waitcnt(target, lgkmcnt=0),)),
        Instruction("s_branch", (0,)),
    )
    spare = hsa.PRELOADING_PROLOGUE - sum(len(encode(each, target)) for each in code)
    padding = [Instruction("s_nop", (0,)) for _ in range(spare // 4)]
    return [CodeBlock("preload", code, start, falls_through=False), CodeBlock("padding", padding)]
