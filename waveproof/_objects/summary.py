"""The outcomes of many objects, for a person or a program."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from waveproof._commands import common
from waveproof._objects.batch import REFUSED, SKIPPED, Outcome
from waveproof.verify.check.verdict import Status, worst

_EXIT_REFUSED = 2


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


def nothing_judged(
    paths: Sequence[str], mcpu: str | None, globs: Sequence[str], skipped: list[Outcome]
) -> str:
    subject = f"{paths[0]} holds" if len(paths) == 1 else "the inputs hold"
    wanted = f"kernel that matches {' or '.join(globs)}" if globs else "code"
    if mcpu and not skipped:
        return f"{subject} no {wanted} for {mcpu}"
    if chips := sorted({each.mcpu for each in skipped if each.mcpu in each.reason} - {""}):
        return f"{subject} no {wanted} for a supported chip; skipped were {', '.join(chips)}"
    return f"{subject} no {wanted}"


def _status(outcomes: Sequence[Outcome]) -> str:
    """A refutation counts most, and then an input that could not be read."""
    statuses = {each.status for each in outcomes} - {SKIPPED}
    if REFUSED in statuses and Status.REFUTED not in statuses:
        return REFUSED
    return worst(Status(each) for each in statuses - {REFUSED})


def as_json(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    def of_object(each: Outcome) -> dict[str, Any]:
        details = common.verdict_json(each.verdict) if each.verdict else {"reason": each.reason}
        return {"name": each.name, "mcpu": each.mcpu, "status": each.status} | details

    return {"status": _status(outcomes), "objects": [of_object(each) for each in outcomes]}


def exit_code(outcomes: Sequence[Outcome]) -> int:
    status = _status(outcomes)
    return _EXIT_REFUSED if status == REFUSED else common.EXIT_CODES[Status(status)]
