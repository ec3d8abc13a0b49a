"""The outcomes of `check`, for a person."""

from collections import Counter
from collections.abc import Sequence

from waveproof._commands import common
from waveproof._objects.batch import Outcome
from waveproof.verify.check.verdict import Status


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def summary_line(outcome: Outcome) -> str:
    is_status = outcome.status in list(Status)
    status = common.styled(Status(outcome.status)) if is_status else outcome.status
    start = f"{common.printable(outcome.name)}: {status}"
    if outcome.verdict is None:
        return f"{start}: {common.printable(outcome.reason)}"
    kernels, findings = outcome.verdict.kernels.values(), outcome.verdict.findings
    counts = {
        "kernel": len(kernels),
        "fault": sum(each.status == Status.REFUTED for each in findings),
        "open question": sum(each.status == Status.UNKNOWN for each in findings),
        "warning": sum(each.is_warning for each in findings),
    }
    parts = [outcome.mcpu, *(_counted(count, noun) for noun, count in counts.items() if count)]
    return f"{start} ({', '.join(filter(None, parts))})"


def object_text(outcome: Outcome, shows_all: bool) -> str:
    """For an object among many: a line, and an example of each cause."""
    findings = outcome.verdict.findings if outcome.verdict else ()
    examples = None if shows_all else 1
    return "\n".join([summary_line(outcome), *common.findings_text(findings, examples, True)])


def closing_text(outcomes: Sequence[Outcome]) -> str:
    verdicts = [each.verdict for each in outcomes if each.verdict]
    kernels = (k for v in verdicts for k in v.kernels.values() if k.status != Status.REFUTED)
    assumed = Counter(item for kernel in kernels for item in kernel.assumptions)
    lines = [f"assumed for {_counted(n, 'kernel')}: {item}" for item, n in assumed.items()]
    statuses = Counter(str(each.status) for each in outcomes)
    counts = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
    return "\n".join([*lines, f"{_counted(len(outcomes), 'object')}: {counts}"])
