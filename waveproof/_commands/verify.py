"""`waveproof verify`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from waveproof._commands import common
from waveproof._commands.llc_flags import LikeLlc
from waveproof._commands.plumbing import files
from waveproof._commands.plumbing.progress import status_line
from waveproof._driver import ModuleSource, judge, load, request_for
from waveproof._objects import summary
from waveproof._objects.batch import SKIPPED
from waveproof._objects.checking import matching
from waveproof._objects.proving import ProofRequest, prove_all
from waveproof._targets import family_of_chip
from waveproof.specs.errors import Error
from waveproof.verify.check.verdict import Verdict
from waveproof.verify.search.limits import DEFAULT_LIMITS, Limits

if TYPE_CHECKING:
    from waveproof._report.links import Links

_ELF = b"\x7fELF"


@click.command(
    cls=LikeLlc,
    epilog="""\b
Examples:
  waveproof verify saxpy.ll saxpy.hsaco
  llc -mcpu=gfx1100 -filetype=obj saxpy.ll -o - | waveproof verify saxpy.ll - --json
  waveproof verify ~/.triton/cache --kernel 'softmax*' --timeout 60""",
)
@click.argument("source", metavar="IN OBJECT | FOLDER")
@click.argument("object_name", metavar="", required=False)
@common.kernels_option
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
    object_name: str | None,
    kernels: tuple[str, ...],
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
    """Prove or refute that OBJECT, from any compiler, is legal and does what the IR of IN says.

    A FOLDER is a cache of Triton's, in which each object has its IR beside it.
    """
    limits = Limits(budget, unroll)
    if object_name is None:
        if not os.path.isdir(source):
            raise click.UsageError(f"Missing argument 'OBJECT': {source} is not a folder.")
        if any((mtriple, libraries, macros, includes, cl_std, reproducer, version, report)):
            taken = "--kernel, --mcpu, --jobs, --smtlib, --budget, --unroll, --timeout and --json"
            raise click.UsageError(f"A FOLDER takes only {taken}.")
        with common.recording_queries(smtlib):
            _verify_folder(source, ProofRequest(mcpu, kernels, limits, timeout, jobs), as_json)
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
    only = matching(load(binary, mcpu).kernels, kernels) if kernels else None
    if only == []:
        raise Error(f"{object_name} holds no kernel that matches {' or '.join(kernels)}")
    links: dict[str, Links] | None = {} if report else None
    with common.recording_queries(smtlib), status_line("reading") as tell:
        options: dict[str, Any] = {"jobs": jobs, "limits": limits, "timeout": timeout}
        verdict = judge(program, binary, mcpu, tell=tell, only=only, links=links, **options)
    if reproducer and any(finding.replay for finding in verdict.findings):
        files.write_output(reproducer, _script(verdict, object_name, mcpu))
    if report:
        from waveproof._report.page import render

        module = program.read(takes_functions=True)
        files.write_output(report, render(source, module, binary, verdict, links))
    common.conclude(verdict, as_json, to_stderr=to_stdout)


def _verify_folder(folder: str, request: ProofRequest, as_json: bool) -> NoReturn:
    if request.mcpu:
        family_of_chip(request.mcpu)
    outcomes = []
    with status_line("reading") as tell:
        for outcome in prove_all(folder, request, tell):
            outcomes.append(outcome)
            if not as_json:
                click.echo(summary.object_text(outcome, shows_all=False))
    if all(each.status == SKIPPED for each in outcomes):
        raise Error(summary.nothing_judged([folder], request.mcpu, request.kernels, outcomes))
    if as_json:
        common.print_json(summary.as_json(outcomes))
    else:
        click.echo(summary.closing_text(outcomes))
    raise click.exceptions.Exit(summary.exit_code(outcomes))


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
