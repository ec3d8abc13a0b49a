"""`waveproof races`."""

from fnmatch import fnmatchcase
from pathlib import Path

import click

from waveproof._commands import common
from waveproof._commands.plumbing import files
from waveproof._commands.plumbing.progress import status_line
from waveproof._driver import ModuleSource, build
from waveproof._family import CompileRequest
from waveproof._inputs import LANGUAGES
from waveproof._races import judge_races
from waveproof._races.places import Places
from waveproof.specs.errors import Error


@click.command(
    epilog="""\b
Examples:
  waveproof races reduce.cl --mcpu gfx1100 --local 256
  waveproof races matmul.llir --json"""
)
@click.argument("source", metavar="IN")
@click.option(
    "--local",
    "local_size",
    metavar="N[,N,N]",
    callback=common.sizes,
    help="Work-items in a group. By default, any number.",
)
@common.mcpu_option
@common.mattr_option
@common.kernels_option
@common.link_option
@common.macro_option
@common.include_option
@common.standard_option
@common.smtlib_option
@common.json_option
@common.report_option
def command(
    source: str,
    local_size: tuple[int, ...] | None,
    mcpu: str | None,
    mattr: str | None,
    kernels: tuple[str, ...],
    libraries: tuple[Path, ...],
    macros: tuple[str, ...],
    includes: tuple[str, ...],
    cl_std: str | None,
    smtlib: Path | None,
    as_json: bool,
    report: str | None,
) -> None:
    """Prove that the kernels of IN have no data race, or find a launch that has one."""
    if as_json and files.is_standard_output(report):
        raise click.UsageError("--json needs standard output: name a file with --report.")
    request = CompileRequest(mcpu or "", "", mattr or "")
    clang_options = common.clang_options(source, macros, includes, cl_std)
    if Path(source).suffix.lower() in LANGUAGES:
        clang_options = [*clang_options, "-gline-tables-only"]
    program = ModuleSource.of(files.source_of(source), request, libraries, clang_options)
    inputs: list[files.Name] = [source, *libraries, *program.headers]
    files.protect(inputs, [report])
    with common.recording_queries(smtlib), status_line("reading") as tell:
        module = program.read()
        module.kernels = [
            k for k in module.kernels if any(fnmatchcase(k.name, g) for g in kernels or "*")
        ]
        if not module.kernels:
            raise Error(f"no kernel matches {' or '.join(kernels)}")
        binary = build(program, request, verify=False, with_witness=True)[0] if report else b""
        verdict = judge_races(module, request, local_size, Places(program, binary), tell)
    if report:
        from waveproof._report.page import render

        files.write_output(report, render(source, module, binary, verdict))
    common.conclude(verdict, as_json, to_stderr=files.is_standard_output(report))
