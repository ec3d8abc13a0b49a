"""What the subcommands share: options, and the display of verdicts."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

import click

from waveproof._inputs import LANGUAGES
from waveproof.verify.check.verdict import Finding, Status, Verdict

EXIT_CODES = {Status.PROVED: 0, Status.REFUTED: 1, Status.BOUNDED: 3, Status.UNKNOWN: 3}
_EXAMPLES = 3  # of the findings that have one cause
_COLOURS = {
    Status.PROVED: "green",
    Status.REFUTED: "red",
    Status.BOUNDED: "yellow",
    Status.UNKNOWN: "yellow",
}

mcpu_option = click.option(
    "--mcpu",
    "-mcpu",
    metavar="CHIP",
    help="The chip or target id. By default, the one that the input names.",
)
mtriple_option = click.option(
    "--mtriple", "-mtriple", "--triple", "-triple", "mtriple", metavar="T", help="The triple."
)
mattr_option = click.option(
    "--mattr", "-mattr", metavar="LIST", help="Target features, such as +wavefrontsize64,-xnack."
)
output_option = click.option(
    "-o", "--output", metavar="OUT", help="The file to write, or - for standard output."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
report_option = click.option("--report", metavar="OUT.html", help="Write a page to look at.")
link_option = click.option(
    "--link-bitcode",
    "libraries",
    metavar="FILE",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Link a device library. May be repeated.",
)
kernels_option = click.option(
    "--kernel",
    "kernels",
    metavar="GLOB",
    multiple=True,
    help="Only the kernels whose names match. May be repeated.",
)
jobs_option = click.option(
    "-j",
    "--jobs",
    metavar="N",
    type=click.IntRange(1),
    default=1,
    help="Processes to share the kernels among.",
)
smtlib_option = click.option(
    "--smtlib",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Write the solver's queries there, for another solver to check.",
)
timeout_option = click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, min_open=True),
    help="Give up the proof of a kernel after this long. Its verdict is then unknown.",
)
version_option = click.option(
    "--amdhsa-code-object-version",
    "-amdhsa-code-object-version",
    "version",
    metavar="N",
    type=click.IntRange(4, 6),
    help="For IR that states none. By default 6.",
)
macro_option = click.option(
    "-D", "macros", metavar="NAME[=VALUE]", multiple=True, help="For clang."
)
include_option = click.option("-I", "includes", metavar="DIR", multiple=True, help="For clang.")


def sizes(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is not None and not re.fullmatch(r"[0-9]{1,20}(,[0-9]{1,20}){0,2}", text):
        raise click.BadParameter("give one to three numbers, with commas between.")
    return None if text is None else tuple(map(int, text.split(",")))


def _symbols(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, int]:
    symbols = {}
    for each in given:
        found = re.fullmatch(r"([A-Za-z_.$][\w.$]*)=(-?)(0[xX][\da-fA-F]{1,16}|\d{1,20})", each)
        if not found:
            raise click.BadParameter(f"'{each}' is not NAME=INTEGER.")
        name, sign, digits = found.groups()
        base = 16 if digits[:2].lower() == "0x" else 8 if re.fullmatch("0[0-7]+", digits) else 10
        symbols[name] = int(sign + digits, base)
    return symbols


defsym_option = click.option(
    "--defsym",
    "-defsym",
    "symbols",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_symbols,
    help="Define a symbol for the assembly. May be repeated.",
)
standard_option = click.option(
    "--cl-std", "-cl-std", metavar="CLx.y", help="For OpenCL C. CL1.2 by default."
)


def clang_options(
    source: str, macros: Sequence[str], includes: Sequence[str], cl_std: str | None
) -> list[str]:
    options = [*(f"-D{macro}" for macro in macros), *(f"-I{folder}" for folder in includes)]
    options += [f"-cl-std={cl_std}"] if cl_std else []
    if options and Path(source).suffix.lower() not in LANGUAGES:
        raise click.UsageError("-D, -I and --cl-std are for a .cl or a .hip file.")
    return options


def print_json(value: Any) -> None:
    import json

    click.echo(json.dumps(value, indent=2, default=_plain))


def _plain(value: Any) -> Any:
    """What stands in JSON for a value that it lacks."""
    if isinstance(value, bytes):
        return value.hex()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "status": verdict.status,
        "assumptions": verdict.assumptions,
        "tiers": verdict.tiers,
        "findings": [asdict(finding) for finding in verdict.findings],
        "kernels": {name: asdict(kernel) for name, kernel in verdict.kernels.items()},
    }


def printable(text: str) -> str:
    """Names come from the input, and must not steer the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def styled(status: Status) -> str:
    """Click drops the colour unless it writes to a terminal."""
    if os.environ.get("NO_COLOR"):
        return status
    return click.style(status, fg=_COLOURS[status], bold=True)


def nothing_found(mcpu: str | None, globs: Sequence[str]) -> str:
    wanted = f"kernel that matches {' or '.join(globs)}" if globs else "code object"
    return f"the input holds no {wanted} for {mcpu or 'a supported chip'}"


def _finding_text(finding: Finding, names_kernel: bool) -> str:
    severity = (
        "note" if finding.is_note else "warning" if finding.is_warning else styled(finding.status)
    )
    place = f" in {printable(finding.kernel)}" * names_kernel
    place += "" if finding.address is None else f" at {finding.address:#x}"
    place += f" ({printable(finding.location)})" * bool(finding.is_note and finding.location)
    message = printable(finding.message).replace("\n", "\n    ")
    return f"  {severity} [{finding.rule}]{place}: {message}"


def findings_text(
    findings: Iterable[Finding], examples: int | None, names_kernel: bool = False
) -> Iterator[str]:
    """Findings of one rule and cause stand together, and only so many `examples` are shown."""
    groups: dict[object, list[Finding]] = {}
    for each in findings:
        is_alike = each.standing or (each.is_note and each.address is not None)
        key = (each.status, each.rule, each.standing, each.source, each.cause) if is_alike else each
        groups.setdefault(key, []).append(each)
    for group in sorted(groups.values(), key=lambda group: _rank(group[0])):
        first, shown = group[0], group[:examples]
        yield from (_finding_text(each, names_kernel) for each in shown)
        if len(group) > len(shown):
            kernels = len({each.kernel for each in group})
            spread = f", in {kernels:,} kernels" * (kernels > 1)
            yield f"    and {len(group) - len(shown):,} more: {len(group):,} of this cause{spread}"
        if first.source:
            yield f"    {first.standing}; source: {first.source}"


def _rank(finding: Finding) -> tuple[int, bool]:
    return -list(Status).index(finding.status), not finding.is_warning


def verdict_text(verdict: Verdict, shows_all: bool = False) -> str:
    """A status line for each kernel. What several kernels all assume is said once, at the end."""
    kernels = verdict.kernels.values()
    shared = [a for a in verdict.assumptions if all(a in k.assumptions for k in kernels)]
    shared = shared if len(kernels) > 1 else []
    lines = []
    for name, kernel in verdict.kernels.items():
        lines.append(f"{printable(name)}: {styled(kernel.status)}")
        lines += findings_text(kernel.findings, None if shows_all else _EXAMPLES)
        if kernel.status != Status.REFUTED:
            lines += [f"  assumed: {item}" for item in kernel.assumptions if item not in shared]
    if shared and any(kernel.status != Status.REFUTED for kernel in kernels):
        lines += ["for every kernel:", *(f"  assumed: {item}" for item in shared)]
    if verdict.tiers and any(kernel.status != Status.REFUTED for kernel in kernels):
        lines.append(f"trusted tiers: {', '.join(verdict.tiers)}")
    return "\n".join(lines)


def conclude(
    verdict: Verdict, as_json: bool, extra: dict[str, Any] | None = None, to_stderr: bool = False
) -> NoReturn:
    """Print the verdict, and end the command with its exit code."""
    if as_json:
        print_json(verdict_json(verdict) | (extra or {}))
    else:
        click.echo(verdict_text(verdict), err=to_stderr)
    raise click.exceptions.Exit(EXIT_CODES[verdict.status])


def recording_queries(folder: Path | None) -> AbstractContextManager[None]:
    if folder is None:
        return nullcontext()
    from waveproof.verify.check.smt.export import recording

    return recording(folder)
