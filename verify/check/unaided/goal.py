"""A kernel that is to be proved with no witness, and what a proof of it is worth."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from waveproof.specs.ir.builder import OWN_HABITS, Habits
from waveproof.specs.llvm.outline import Outline
from waveproof.verify.check.refinement.source import expanded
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
        self.kernel = self._read(habits)
        self.unrolled = cache(partial(Unrolling, self.kernel))  # by the number of trips
        self._assumed: list[str] = []

    def expand(self, request: str) -> None:
        """From now on, the code is held against the kernel after this expansion."""
        kernel, assumed = expanded(self.kernel, [request])
        if kernel is not self.kernel:
            self.kernel, self.unrolled = kernel, cache(partial(Unrolling, kernel))
            self._assumed += assumed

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
            status, (*assumptions, *self._assumed), tuple(findings), dict(counts), self._tiers
        )
