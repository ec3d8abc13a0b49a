"""`waveproof verify`."""

import os
import shlex
from pathlib import Path

import click

from waveproof._commands import common, files
from waveproof._commands.llc_flags import LikeLlc
from waveproof._commands.progress import status_line
from waveproof._driver import ModuleSource, judge, request_for
from waveproof.specs.errors import Error
from waveproof.verify.check.verdict import Verdict
from waveproof.verify.search.limits import DEFAULT_LIMITS, Limits

_ELF = b"\x7fELF"


@click.command(
    cls=LikeLlc,
    epilog="""\b
Examples:
  waveproof verify saxpy.ll saxpy.hsaco
  llc -mcpu=gfx1100 -filetype=obj saxpy.ll -o - | waveproof verify saxpy.ll - --json""",
)
@click.argument("source", metavar="IN")
@click.argument("object_name", metavar="OBJECT")
@common.mcpu_option
@common.mtriple_option
@common.link_option
@common.macro_option
@common.include_option
@common.standard_option
@common.jobs_option
@common.smtlib_option
@click.option(
    "--budget",
    type=click.IntRange(1),
    default=DEFAULT_LIMITS.budget,
    metavar="N",
    show_default=True,
    help="Bound the search for a proof of code that has no witness.",
)
@click.option(
    "--unroll",
    type=click.IntRange(1),
    default=DEFAULT_LIMITS.unroll,
    metavar="N",
    show_default=True,
    help="Follow a loop whose invariant is not found for this many trips.",
)
@click.option(
    "--reproducer",
    metavar="OUT.sh",
    help="If a counterexample is found, write a script that replays it with `waveproof run`.",
)
@common.timeout_option
@common.version_option
@common.json_option
@common.report_option
def command(
    source: str,
    object_name: str,
    mcpu: str | None,
    mtriple: str | None,
    libraries: tuple[Path, ...],
    macros: tuple[str, ...],
    includes: tuple[str, ...],
    cl_std: str | None,
    jobs: int,
    smtlib: Path | None,
    budget: int,
    unroll: int,
    reproducer: str | None,
    timeout: float | None,
    version: int | None,
    as_json: bool,
    report: str | None,
) -> None:
    """Prove or refute that OBJECT, from any compiler, is legal and does what the IR of IN says."""
    if source == object_name == "-":
        raise click.UsageError("IN and OBJECT cannot both be standard input.")
    if reproducer and "-" in (reproducer, object_name):
        raise click.UsageError("--reproducer needs files, for itself and for OBJECT.")
    to_stdout = any(map(files.is_standard_output, (report, reproducer)))
    if as_json and to_stdout:
        raise click.UsageError("--json needs standard output: name a file with --report.")
    binary = files.read_input(object_name)
    if (
        not binary.startswith(_ELF)
        and os.path.isfile(source)
        and files.read_input(source)[:4] == _ELF
    ):
        raise Error(
            f"the arguments are swapped: the IR comes first, and the object {source} second"
        )
    request = request_for(binary, mcpu, mtriple, version)
    clang_options = common.clang_options(source, macros, includes, cl_std)
    program = ModuleSource.of(files.source_of(source), request, libraries, clang_options)
    files.protect((source, object_name, *libraries, *program.headers), (report, reproducer))
    limits = Limits(budget, unroll)
    with common.recording_queries(smtlib), status_line("reading") as tell:
        verdict = judge(program, binary, mcpu, jobs=jobs, limits=limits, timeout=timeout, tell=tell)
    if reproducer and any(finding.replay for finding in verdict.findings):
        files.write_output(reproducer, _script(verdict, object_name, mcpu))
    if report:
        from waveproof._report.page import render

        files.write_output(report, render(source, program.read(), binary, verdict))
    common.conclude(verdict, as_json, to_stderr=to_stdout)


def _script(verdict: Verdict, object_name: str, mcpu: str | None) -> str:
    run = [
        "waveproof",
        "run",
        str(Path(object_name).resolve()),
        *(["--mcpu", mcpu] if mcpu else []),
    ]
    lines = ["#!/bin/sh"]
    for finding in (each for each in verdict.findings if each.replay):
        cause = common.printable(finding.message.partition("; replay with")[0])
        lines += [f"# {line}" for line in cause.splitlines()]
        lines.append(shlex.join([*run, *finding.replay]))
    return "\n".join(lines) + "\n"
