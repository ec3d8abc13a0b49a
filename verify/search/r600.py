"""Looking for a proof of R600 code that has no witness."""

from functools import partial

from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Kernel, Space
from waveproof.specs.r600.accesses import Place, Read, Write
from waveproof.specs.r600.program import CodeObject, Export, Fetch
from waveproof.specs.terms.core import Term
from waveproof.verify.check.r600.lane import R600Lane
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.layout import region
from waveproof.verify.check.refinement.steps import Replay
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.check.unaided.r600 import TreeAttempt
from waveproof.verify.check.verdict import Finding, Status
from waveproof.verify.refute.models import Question
from waveproof.verify.search.bounds import require_launch
from waveproof.verify.search.choices import Chooser
from waveproof.verify.search.limits import Limits
from waveproof.verify.search.sweeping import Sweeper, demanded

_WAVE_SIZE = 64
_STRATEGY = ("fmuladd.split", "div.widen", "udiv.power_of_two", "sdiv.power_of_two")


class _Guesser:
    """The guide that finds an access's statement by its address, and hints by sample values."""

    def __init__(self, attempt: TreeAttempt, replay: Replay) -> None:
        self._prover, self._normal = attempt.prover, replay.normal
        self._sweeper = Sweeper(attempt.prover, attempt.prover.roots)
        self._sweeper.index(map(replay.normal, demanded(attempt.kernel)))

    def statement(self, lane: R600Lane, address: int, access: Fetch | Export | None) -> int | None:
        statements = lane.open.values()
        if isinstance(access, Fetch):
            found = lane.fetched_address(access)
            reads = (each for each in statements if isinstance(each, Read))
            wanted = {r.number: r.address for r in reads if r.place.value == access.buffer}
        elif isinstance(access, Export):
            found = lane.register(access.index, 0, address)
            writes = (each for each in statements if isinstance(each, Write))
            wanted = {w.number: w.args[0] for w in writes if w.place is Place.GLOBAL}
        else:
            return None
        return next((n for n in wanted if self._prover.equal(found, self._normal(wanted[n]))), None)

    def result(self, value: Term, address: int) -> Term | None:
        better = self._sweeper.better(value)
        return better if better and self._prover.equal(value, better) else None


def search(goal: Goal, limits: Limits, questions: list[Question]) -> Finding | None:
    """Returns why no proof was found, if so. What was not shown joins `questions`."""
    kernel, code = goal.kernel, goal.code
    try:
        require_launch(goal, limits.unroll, _WAVE_SIZE)
        attempt = TreeAttempt(goal, _layout(kernel, code), limits.unroll)
        attempt.prover.allowance = 1000 * limits.budget
        try:
            attempt.check(Chooser(attempt.kernel, {}, _STRATEGY).steps, partial(_Guesser, attempt))
        except Failure:
            questions += [Question(*each) for each in attempt.prover.open_questions]
            raise
    except Failure as failure:
        return Finding(Status.UNKNOWN, failure.rule, failure.message, kernel.name, failure.address)
    except Error as error:
        return Finding(Status.UNKNOWN, "unsupported", str(error), kernel.name)
    return None


def _layout(kernel: Kernel, code: CodeObject) -> dict[str, int]:
    offsets = {}
    for item in kernel.objects:
        if region(item.space) != Space.GLOBAL:
            message = "variables in LDS or private memory are proved on R600 only with a witness"
            raise Failure("unmodelled", message)
        offsets[item.name] = max(code.text.find(item.data.ljust(item.size, b"\0")), 0)
    return offsets
