"""`waveproof compile`."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from waveproof._commands import common
from waveproof._commands.llc_flags import LikeLlc
from waveproof._commands.plumbing import files
from waveproof._commands.plumbing.progress import status_line
from waveproof._driver import ModuleSource, build
from waveproof._family import CompileRequest
from waveproof._targets import family_of_binary
from waveproof.specs.errors import Error
from waveproof.specs.objects.elf import OSABI_PAL
from waveproof.verify.check.verdict import Status

_OS_ABI = 7  # its place in an ELF header


class _Stages:
    """Prints and times the stages of a compile as they end."""

    def __init__(self, printed: tuple[str, ...]) -> None:
        self.printed = printed
        self.seconds: Counter[str] = Counter()
        self._since = time.perf_counter()

    def __call__(self, name: str, show: Callable[[], str]) -> None:
        self.seconds.update({name: time.perf_counter() - self._since})
        if (name in self.printed or "all" in self.printed) and (text := show()):
            click.echo(f"*** after {name} ***\n{text.rstrip()}\n", err=True)
        self._since = time.perf_counter()

    def check_names(self) -> None:
        for name in self.printed:
            if name != "all" and name not in self.seconds:
                raise Error(f"no stage is named '{name}'; there are {', '.join(self.seconds)}")

    def table(self) -> str:
        total = sum(self.seconds.values())
        rows = [*self.seconds.items(), ("total", total)]
        return "\n".join(f"{1000 * s:10.1f} ms {s / total:5.0%}  {name}" for name, s in rows)


@click.command(
    cls=LikeLlc,
    epilog="""\b
Examples:
  waveproof compile saxpy.ll --mcpu gfx1100 --verify -o saxpy.hsaco
  waveproof compile saxpy.cl --mcpu gfx900 -S -o -
  waveproof compile saxpy.bc --verify --stats --report saxpy.html""",
)
@click.argument("source", metavar="IN", required=False)
@common.output_option
@common.mcpu_option
@common.mtriple_option
@common.mattr_option
@click.option("--verify", is_flag=True, help="Prove that the bytes do what the IR says.")
@click.option("-S", "as_text", is_flag=True, help="Write assembly.")
@click.option("--filetype", "-filetype", type=click.Choice(["obj", "asm"]), help="asm is -S.")
@click.option(
    "-O", "optimize", type=click.IntRange(0, 3), default=2, metavar="N", help="As in llc."
)
@common.link_option
@common.macro_option
@common.include_option
@common.standard_option
@common.jobs_option
@common.smtlib_option
@common.timeout_option
@common.version_option
@click.option(
    "--verify-machineinstrs",
    "-verify-machineinstrs",
    "validates",
    is_flag=True,
    help="Validate the machine code between stages.",
)
@common.json_option
@common.report_option
@click.option("--stats", is_flag=True, help="Print each kernel's size and resources.")
@click.option(
    "--print-after",
    "-print-after",
    metavar="STAGE",
    multiple=True,
    help="Print the code after a stage, or after all.",
)
@click.option("--disable-pass", metavar="NAME", multiple=True, help="Skip an optional pass.")
@click.option("--time-passes", "-time-passes", is_flag=True, help="Print each stage's time.")
def command(
    source: str | None,
    output: str | None,
    mcpu: str | None,
    mtriple: str | None,
    mattr: str | None,
    verify: bool,
    as_text: bool,
    filetype: str | None,
    optimize: int,
    libraries: tuple[Path, ...],
    macros: tuple[str, ...],
    includes: tuple[str, ...],
    cl_std: str | None,
    jobs: int,
    smtlib: Path | None,
    timeout: float | None,
    version: int | None,
    validates: bool,
    as_json: bool,
    report: str | None,
    stats: bool,
    print_after: tuple[str, ...],
    disable_pass: tuple[str, ...],
    time_passes: bool,
) -> None:
    """Compile IN: LLVM IR as text or bitcode, OpenCL C in a .cl file, or HIP in a .hip file."""
    if source is None and (sys.stdin is None or sys.stdin.isatty()):
        raise click.UsageError("Missing argument 'IN'.")
    source = source or "-"
    verify = verify or smtlib is not None
    if timeout is not None and not verify:
        raise click.UsageError("--timeout limits a proof, so it needs --verify.")
    as_text = as_text or filetype == "asm"
    to_stdout = any(
        map(files.is_standard_output, (files.output_name(output, source, ".o"), report))
    )
    if as_json and to_stdout:
        raise click.UsageError("--json needs standard output: name a file with -o.")
    clang_options = common.clang_options(source, macros, includes, cl_std)

    request = CompileRequest(
        mcpu or "", mtriple or "", mattr or "", optimize, disable_pass, validates, version
    )
    program = ModuleSource.of(files.source_of(source), request, libraries, clang_options)
    inputs: list[files.Name] = [source, *libraries, *program.headers]
    files.protect(inputs, (output, report))
    stages = _Stages(print_after)
    jobs = 1 if print_after else jobs  # other processes' stages cannot be seen
    with common.recording_queries(smtlib), status_line("reading", not print_after) as tell:
        binary, listing, verdict, warnings = build(
            program,
            request,
            verify=verify,
            jobs=jobs,
            observer=stages,
            with_witness=bool(report),
            timeout=timeout,
            tell=tell,
        )
    stages.check_names()
    said = {finding.message for finding in verdict.findings} if verdict else set()
    for warning in (warning for warning in warnings if warning not in said):
        click.echo(f"warning: {common.printable(warning)}", err=True)
    if time_passes:
        click.echo(stages.table(), err=True)

    suffix = ".s" if as_text else family_of_binary(binary).SUFFIX
    if suffix == ".hsaco" and binary[_OS_ABI] == OSABI_PAL:
        suffix = ".o"
    output = files.output_name(output, source, suffix)
    files.protect(inputs, (output, report))
    text = listing() if as_text else None  # it may be refused, so it comes before any output
    if report:
        from waveproof._report.page import render

        page = render(source, program.read(), binary, verdict)
        files.write_output(report, page)
    summary: dict[str, Any] = {"output": None}
    if not verdict or verdict.status != Status.REFUTED:
        files.write_output(output, binary if text is None else text)
        summary["output"] = output
    if stats:
        from waveproof._report.figures import figures_table, measure

        figures = measure(binary)
        summary["stats"] = {name: row.values for name, row in figures.items()}
        if not as_json:
            click.echo(common.printable(figures_table(figures)), err=to_stdout)
    if verdict:
        common.conclude(verdict, as_json, summary, to_stderr=to_stdout)
    if as_json:
        common.print_json(summary)
