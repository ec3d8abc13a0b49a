"""What a check concludes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Status(StrEnum):
    """From best to worst."""

    PROVED = "proved"
    BOUNDED = "bounded"
    UNKNOWN = "unknown"
    REFUTED = "refuted"


class Tier(StrEnum):
    """A part of the trusted base. docs/proof.md gives the size of each."""

    CORE = "core"
    GCN = "gcn"
    PAL = "pal"
    R600 = "r600"
    UNAIDED = "unaided"


def _in_order(tiers: Iterable[Tier]) -> tuple[Tier, ...]:
    return tuple(sorted(set(tiers), key=list(Tier).index))


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=list(Status).index, default=Status.UNKNOWN)


@dataclass(frozen=True)
class Finding:
    """A broken rule or an open obligation. A `status` of `proved` marks a mere note.

    A counterexample has in `replay` the words that follow `waveproof run OBJECT` to show it.
    """

    status: Status
    rule: str
    message: str
    kernel: str = ""
    address: int | None = None
    replay: tuple[str, ...] = ()


@dataclass(frozen=True)
class KernelVerdict:
    """What was concluded of one kernel.

    `counts` says how much was checked, by kind of obligation, and `tiers` what was trusted.
    """

    status: Status
    assumptions: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    tiers: tuple[Tier, ...] = ()


def not_understood(word: str) -> str:
    return f"the IR's {word} is not understood, and could matter"


def both(first: KernelVerdict, second: KernelVerdict) -> KernelVerdict:
    """The verdict on a kernel that has to pass two checks."""
    return KernelVerdict(
        worst((first.status, second.status)),
        tuple(dict.fromkeys(first.assumptions + second.assumptions)),
        first.findings + second.findings,
        {**first.counts, **second.counts},
        _in_order(first.tiers + second.tiers),
    )


@dataclass(frozen=True)
class Verdict:
    """One entry for each kernel, by name. The status is the worst of theirs."""

    kernels: Mapping[str, KernelVerdict]

    @property
    def status(self) -> Status:
        return worst(kernel.status for kernel in self.kernels.values())

    @property
    def assumptions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(a for k in self.kernels.values() for a in k.assumptions))

    @property
    def tiers(self) -> tuple[Tier, ...]:
        return _in_order(tier for kernel in self.kernels.values() for tier in kernel.tiers)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for kernel in self.kernels.values() for finding in kernel.findings)
