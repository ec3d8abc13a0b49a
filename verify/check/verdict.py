"""What a check concludes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from waveproof.specs.assumptions import assumption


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
    FUNCTIONS = "functions"
    RACES = "races"


class Standing(StrEnum):
    """How sure a finding of the legality check is. Each but `firm` makes a warning."""

    FIRM = "firm"
    DISPUTED = "disputed"  # the rule is broken, but the chip may not have it
    POSSIBLE = "possible"  # it is broken only with some values
    ALLOWED = "allowed"  # it is broken, and the user has set it aside


def _in_order(tiers: Iterable[Tier]) -> tuple[Tier, ...]:
    return tuple(sorted(set(tiers), key=list(Tier).index))


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=list(Status).index, default=Status.UNKNOWN)


@dataclass(frozen=True)
class Finding:
    """A broken rule or an open obligation. A `status` of `proved` marks a note or a warning.

    A counterexample has in `replay` the words that follow `waveproof run OBJECT` to show it. A
    broken rule of legality has a `standing`, the `source` of the rule, and a `cause` that it
    shares with others of its kind. `location` is FILE:LINE, where the input tells it. A race
    has its first access at `other_address`.
    """

    status: Status
    rule: str
    message: str
    kernel: str = ""
    address: int | None = None
    replay: tuple[str, ...] = ()
    standing: Standing | None = None
    source: str = ""
    cause: str = ""
    location: str = ""
    other_address: int | None = None

    @property
    def is_note(self) -> bool:
        return self.status == Status.PROVED and self.standing is None

    @property
    def is_warning(self) -> bool:
        return self.status == Status.PROVED and self.standing is not None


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


def ruled(legality: KernelVerdict, strict: bool, allow: Collection[str] = ()) -> KernelVerdict:
    """With `strict`, a disputed rule refutes. Each rule that is only a warning is an assumption."""
    findings, assumed = [], dict.fromkeys(legality.assumptions)
    for finding in legality.findings:
        if finding.standing and finding.rule in allow:
            finding = replace(finding, status=Status.PROVED, standing=Standing.ALLOWED)
        elif strict and finding.standing == Standing.DISPUTED:
            finding = replace(finding, status=Status.REFUTED)
        if finding.is_warning:
            assumed[assumption(f"{finding.standing}-rule", rule=finding.rule)] = None
        findings.append(finding)
    status = worst([Status.PROVED, *(finding.status for finding in findings)])
    return replace(legality, status=status, assumptions=tuple(assumed), findings=tuple(findings))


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
