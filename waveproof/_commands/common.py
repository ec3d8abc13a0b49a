"""What the subcommands share: options, input and output files, and the display of verdicts."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

import click

from waveproof._inputs import MAX_FILE_SIZE, read_file
from waveproof.specs.errors import Error
from waveproof.verify.check.verdict import Finding, Status, Verdict

EXIT_CODES = {Status.PROVED: 0, Status.REFUTED: 1, Status.BOUNDED: 3, Status.UNKNOWN: 3}
_COLOURS = {
    Status.PROVED: "green",
    Status.REFUTED: "red",
    Status.BOUNDED: "yellow",
    Status.UNKNOWN: "yellow",
}

mcpu_option = click.option(
    "--mcpu", "-mcpu", metavar="CHIP", help="The chip. By default, the one that the input names."
)
mtriple_option = click.option(
    "--mtriple", "-mtriple", "--triple", "-triple", "mtriple", metavar="T", help="The triple."
)
mattr_option = click.option(
    "--mattr", "-mattr", metavar="FEATURE", help="+wavefrontsize32 or +wavefrontsize64."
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
macro_option = click.option(
    "-D", "macros", metavar="NAME[=VALUE]", multiple=True, help="For OpenCL C."
)
include_option = click.option("-I", "includes", metavar="DIR", multiple=True, help="For OpenCL C.")
standard_option = click.option(
    "--cl-std", "-cl-std", metavar="CLx.y", help="For OpenCL C. CL1.2 by default."
)


def clang_options(
    source: str, macros: Sequence[str], includes: Sequence[str], cl_std: str | None
) -> list[str]:
    options = [*(f"-D{macro}" for macro in macros), *(f"-I{folder}" for folder in includes)]
    options += [f"-cl-std={cl_std}"] if cl_std else []
    if options and not source.endswith(".cl"):
        raise click.UsageError("-D, -I and --cl-std are for OpenCL C, in a .cl file.")
    return options


def read_input(name: str) -> bytes:
    """The bytes of a file, or of standard input if `name` is `-`."""
    if name != "-":
        return read_file(Path(name))
    if sys.stdin is None:
        raise Error("standard input is closed")
    data = sys.stdin.buffer.read(MAX_FILE_SIZE + 1)
    if len(data) > MAX_FILE_SIZE:
        raise Error(f"the input is larger than {MAX_FILE_SIZE >> 20} MiB")
    return data


def source_of(name: str) -> bytes | Path:
    """A source for the API. A path is kept, so that messages can name it."""
    return read_input(name) if name == "-" else Path(name)


def output_name(output: str | None, source: str, suffix: str) -> str:
    """By default the output goes beside the input, or from standard input to standard output."""
    if output is None:
        output = source if source == "-" else os.path.splitext(source)[0] + suffix
    are_files = all(name != "-" and os.path.isfile(name) for name in (source, output))
    if are_files and os.path.samefile(source, output):
        raise Error(f"the output {output} would overwrite the input")
    return output


def write_output(name: str, content: bytes | str) -> None:
    """The file appears whole or not at all. `-` is standard output."""
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    if name == "-":
        if isinstance(content, bytes) and sys.stdout.isatty():
            raise Error("an object is not written to a terminal: name a file with -o")
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    try:
        path = Path(name)
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # a device or a pipe must not be replaced
        else:
            _replace(path.resolve(), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {name}: {error.strerror}") from None


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".waveproof-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as file:
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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


def _finding_text(finding: Finding) -> str:
    severity = "note" if finding.status == Status.PROVED else styled(finding.status)
    place = "" if finding.address is None else f" at {finding.address:#x}"
    message = printable(finding.message).replace("\n", "\n    ")
    return f"  {severity} [{finding.rule}]{place}: {message}"


def verdict_text(verdict: Verdict) -> str:
    """A status line for each kernel. What several kernels all assume is said once, at the end."""
    kernels = verdict.kernels.values()
    shared = [a for a in verdict.assumptions if all(a in k.assumptions for k in kernels)]
    shared = shared if len(kernels) > 1 else []
    lines = []
    for name, kernel in verdict.kernels.items():
        lines.append(f"{printable(name)}: {styled(kernel.status)}")
        lines += map(_finding_text, kernel.findings)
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


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """A bar on standard error, on a terminal only. Call what it yields after each step."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task(label, total=total)
        yield lambda: display.advance(task)
