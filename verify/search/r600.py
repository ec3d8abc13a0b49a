"""Looking for a proof of R600 code that has no witness."""

from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Kernel, Space
from waveproof.specs.r600.program import CodeObject
from waveproof.specs.witness import KernelWitness
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.layout import region
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.check.unaided.promises import apart
from waveproof.verify.check.unaided.r600 import TreeProof
from waveproof.verify.check.verdict import Finding, Status
from waveproof.verify.refute.models import Question
from waveproof.verify.search.bounds import unrolled
from waveproof.verify.search.choices import Chooser
from waveproof.verify.search.limits import Limits
from waveproof.verify.search.sweeping import Sweeper, demanded

_WAVE_SIZE = 64
_HABIT = ("fmuladd.split", "div.widen", "udiv.power_of_two", "sdiv.power_of_two")


def search(goal: Goal, limits: Limits, questions: list[Question]) -> Finding | None:
    """Returns why no proof was found, if so. What was not shown joins `questions`."""
    kernel, code = goal.kernel, goal.code
    try:
        unrolling = unrolled(kernel, limits.unroll, _WAVE_SIZE)
        tree = apart(unrolling.kernel)[0]
        witness = KernelWitness(layout=_layout(kernel, code))
        proof = TreeProof(tree, code, witness, lambda lowered: Chooser(lowered, {}, _HABIT).steps)
        proof.prover.allowance = 1000 * limits.budget
        sweeper = Sweeper(proof.prover, proof.context.roots)
        sweeper.index(map(proof.context.replay.normal, demanded(proof.kernel)))
        try:
            proof.check_with(sweeper.better)
        except Failure:
            questions += [Question(*each) for each in proof.prover.open_questions]
            raise
    except Failure as failure:
        return Finding(Status.UNKNOWN, failure.rule, failure.message, kernel.name, failure.address)
    except Error as error:
        return Finding(Status.UNKNOWN, "unsupported", str(error), kernel.name)
    goal.conclude(unrolling, proof.assumptions(), proof.prover.counts)
    return None


def _layout(kernel: Kernel, code: CodeObject) -> dict[str, int]:
    offsets = {}
    for item in kernel.objects:
        if region(item.space) != Space.GLOBAL:
            message = "variables in LDS or private memory are proved on R600 only with a witness"
            raise Failure("unmodelled", message)
        offsets[item.name] = max(code.text.find(item.data.ljust(item.size, b"\0")), 0)
    return offsets
