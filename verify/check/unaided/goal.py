"""A kernel that is to be proved with no witness, and what a proof of it is worth."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from functools import cache, partial
from typing import Any

from waveproof.specs.assumptions import assumption
from waveproof.specs.expansions.splicing import splice
from waveproof.specs.ir.builder import OWN_HABITS, Habits
from waveproof.specs.ir.program import Atomic, Kernel
from waveproof.specs.llvm.outline import Outline
from waveproof.verify.check.refinement.source import expanded
from waveproof.verify.check.unaided.election import by_elected_lane, may_elect
from waveproof.verify.check.unaided.promises import with_promises
from waveproof.verify.check.unaided.unrolling import Unrolling
from waveproof.verify.check.verdict import Finding, KernelVerdict, Status, Tier, worst


class Goal:
    """What the search is given. Its verdict stays `unknown` until the checker accepts a guess."""

    def __init__(self, outline: Outline, name: str, code: Any) -> None:
        self._read = cache(partial(with_promises, outline, name))
        self.code = code
        self.is_tritons = outline.is_tritons
        self.read(OWN_HABITS)
        self._tiers = (Tier.UNAIDED, *[Tier.FUNCTIONS] * bool(self.kernel.callee))
        self._verdict = KernelVerdict(Status.UNKNOWN, tiers=self._tiers)

    def read(self, habits: Habits) -> None:
        """From now on, the code is held against the kernel in this shape, with no expansion."""
        self.assumed: tuple[str, ...] = ()  # by the shape that `kernel` has
        self._become(self._read(habits))

    def expand(self, request: str) -> None:
        """From now on, the code is held against the kernel after this expansion."""
        kernel, assumed = expanded(self.kernel, [request])
        if kernel is not self.kernel:
            self._become(kernel)
            self.assumed += tuple(assumed)

    def elect(self, numbers: Container[int]) -> None:
        """The same, where a wave's first lane does these atomics for all, if it can."""
        kernel = self.kernel
        atomics = (s for s in kernel.statements if isinstance(s, Atomic) and s.number in numbers)
        if elected := [each for each in atomics if may_elect(kernel, each)]:
            self._become(splice(kernel, elected, by_elected_lane))
            self.assumed += (assumption("elected"),)

    def _become(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.unrolled = cache(partial(Unrolling, kernel))  # by the number of trips

    def verdict(self, search: Callable[[Goal], Finding | None]) -> KernelVerdict:
        """`search` may name an obstacle, which can only lower the verdict."""
        if (obstacle := search(self)) is None:
            return self._verdict
        status = worst((Status.UNKNOWN, obstacle.status))
        return KernelVerdict(status, findings=(obstacle,), tiers=self._tiers)

    def conclude(
        self, unrolling: Unrolling | None, assumptions: tuple[str, ...], counts: Mapping[str, int]
    ) -> None:
        """For the checker alone: every obligation was met, by the kernel or its `unrolling`."""
        status, findings = Status.PROVED, []
        if unrolling is not None and not unrolling.is_complete:
            message = (
                f"this holds where no work-item makes more than {unrolling.limit} trips of a loop"
                " that it might have left; `--unroll` raises the bound"
            )
            status = Status.BOUNDED
            findings.append(Finding(status, "unroll", message, self.kernel.name))
        self._verdict = KernelVerdict(
            status, assumptions, tuple(findings), dict(counts), self._tiers
        )
