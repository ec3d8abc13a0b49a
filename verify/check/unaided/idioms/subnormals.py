"""A kernel that flushes f32 subnormals keeps them for some steps of a division."""

from waveproof.specs.gcn.isa.instruction import Constant, Instruction
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.objects.model import LoadedKernel
from waveproof.verify.check.gcn.code import CodeGraph
from waveproof.verify.check.unaided.idioms.restating import predecessors, substitute

_FIELD = 0x901  # hwreg(HW_REG_MODE, 4, 2), the mode for f32
_FLUSH, _KEEP = 0, 3


def restate(kernel: LoadedKernel, graph: CodeGraph) -> None:
    """Each pair of switches around a straight line of arithmetic becomes a mark on that line."""
    descriptor, paths = kernel.descriptor, graph.paths
    others = descriptor["float_denorm_mode_16_64"]
    starts = [at for at, use in paths.code.items() if _sets(use.instruction, _KEEP, others)]
    if descriptor["float_denorm_mode_32"] != _FLUSH or not starts:
        return
    before = predecessors(paths)
    for start in starts:
        line = [*paths.successors[start]]
        while len(before[line[-1]]) == 1 and _is_plain(use := paths.code[line[-1]]):
            if line[-1] in starts:  # this one then stays, and no proof gets past it
                break
            if _sets(use.instruction, _FLUSH, others):
                graph.keep_subnormals.update(line[:-1])
                for switch in (start, line[-1]):
                    (goal,) = paths.successors[switch]
                    substitute(paths, [switch], [Instruction("s_nop", (0,))], goal, graph.target)
                break
            line += paths.successors[line[-1]]


def _sets(inst: Instruction, mode: int, others: int) -> bool:
    """Whether it gives f32 this mode, and leaves the `others` as they are."""
    if inst.name == "s_denorm_mode":
        return inst.operands == (mode | others << 2,)
    return inst.name == "s_setreg_imm32_b32" and inst.operands == (_FIELD, Constant(mode, True))


def _is_plain(use: F.Footprint) -> bool:
    """What the mode means to memory, to a matrix or to a callee is not followed."""
    return not use.kinds & (F.CONTROL | F.VMEM | F.DS) and Trait.MATRIX not in use.traits
