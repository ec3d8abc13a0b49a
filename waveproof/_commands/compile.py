"""`waveproof compile`."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from waveproof._commands import common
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
    epilog="""\b
Examples:
  waveproof compile saxpy.ll --mcpu gfx1100 --verify -o saxpy.hsaco
  waveproof compile saxpy.cl --mcpu gfx900 -S -o -
  waveproof compile saxpy.bc --verify --stats --report saxpy.html"""
)
@click.argument("source", metavar="IN")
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
    source: str,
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
    as_json: bool,
    report: str | None,
    stats: bool,
    print_after: tuple[str, ...],
    disable_pass: tuple[str, ...],
    time_passes: bool,
) -> None:
    """Compile IN, which is LLVM IR as text or bitcode, or OpenCL C in a .cl file."""
    verify = verify or smtlib is not None
    as_text = as_text or filetype == "asm"
    to_stdout = "-" in (output or source, report)
    if as_json and to_stdout:
        raise click.UsageError("--json needs standard output: name a file with -o.")
    clang_options = common.clang_options(source, macros, includes, cl_std)

    request = CompileRequest(mcpu or "", mtriple or "", mattr or "", optimize, disable_pass)
    program = ModuleSource.of(common.source_of(source), request, libraries, clang_options)
    stages = _Stages(print_after)
    jobs = 1 if print_after else jobs  # other processes' stages cannot be seen
    bar = common.progress("compiling and proving") if verify and not print_after else nullcontext()
    with common.recording_queries(smtlib), bar:
        binary, listing, verdict, warnings = build(
            program, request, verify=verify, jobs=jobs, observer=stages, with_witness=bool(report)
        )
    stages.check_names()
    for warning in () if verdict else warnings:  # a verdict has them among its findings
        click.echo(f"warning: {common.printable(warning)}", err=True)
    if time_passes:
        click.echo(stages.table(), err=True)

    suffix = ".s" if as_text else family_of_binary(binary).SUFFIX
    if suffix == ".hsaco" and binary[_OS_ABI] == OSABI_PAL:
        suffix = ".o"
    output = common.output_name(output, source, suffix)
    if report:
        from waveproof._report.page import render

        page = render(source, program.read(), binary, verdict)
        common.write_output(common.output_name(report, source, ".html"), page)
    summary: dict[str, Any] = {"output": None}
    if not verdict or verdict.status != Status.REFUTED:
        common.write_output(output, listing() if as_text else binary)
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
