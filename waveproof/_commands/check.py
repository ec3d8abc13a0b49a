"""`waveproof check`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from waveproof._commands import common
from waveproof._commands.plumbing import files
from waveproof._commands.plumbing.progress import status_line
from waveproof._family import Loaded
from waveproof._inputs import read_text
from waveproof._objects import batch, summary
from waveproof._objects.batch import REFUSED, SKIPPED, Input, Outcome
from waveproof._objects.checking import CheckRequest, check_object
from waveproof._objects.containers import NamedObject
from waveproof._targets import family_of_chip
from waveproof.specs.errors import Error
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf_reader import read_elf
from waveproof.specs.objects.machines import chip_named_by


@click.command(
    epilog="""\b
Each PATH is an object, assembly, an offload bundle, a HIP library or program, or a folder.

\b
Examples:
  waveproof check saxpy.hsaco
  waveproof check tuned.s --mcpu gfx1030 --json
  waveproof check ~/.triton/cache --sarif findings.sarif
  waveproof check librocsparse.so --mcpu gfx1030 --kernel '*csrmv*' --jobs 8"""
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@common.mcpu_option
@common.mtriple_option
@common.mattr_option
@click.option(
    "-I",
    "folders",
    metavar="DIR",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Where to look for .include files. May be repeated.",
)
@common.defsym_option
@common.kernels_option
@click.option("--strict", is_flag=True, help="Let a disputed rule refute.")
@click.option("--allow", metavar="RULE", multiple=True, help="Only warn of it. May be repeated.")
@click.option("--all", "shows_all", is_flag=True, help="Print every finding of each cause.")
@click.option("--sarif", metavar="OUT", help="Write the findings as SARIF.")
@click.option(
    "-j",
    "--jobs",
    metavar="N",
    type=click.IntRange(1),
    default=1,
    help="Processes to share the objects among.",
)
@common.json_option
def command(
    paths: tuple[str, ...],
    mcpu: str | None,
    mtriple: str | None,
    mattr: str | None,
    folders: tuple[Path, ...],
    symbols: dict[str, int],
    kernels: tuple[str, ...],
    strict: bool,
    allow: tuple[str, ...],
    shows_all: bool,
    sarif: str | None,
    jobs: int,
    as_json: bool,
) -> None:
    """Check waits, hazards, operands and resources along every path. No IR is needed."""
    request = CheckRequest(mcpu, mattr or "", strict, allow, kernels)
    inputs = [Input.named(path) for path in paths]
    if as_json and files.is_standard_output(sarif):
        raise click.UsageError("--json and --sarif cannot both go to standard output.")
    files.protect([*paths, *_objects_in_folders(inputs, sarif)], [sarif])
    options = {"mtriple": mtriple, "include_dirs": folders, "symbols": symbols}
    from_text = partial(_check_assembly, request=request, options=options, sarif=sarif)
    say = _printer(to_stderr=files.is_standard_output(sarif))
    is_batch, outcomes = batch.is_batch(inputs), list[Outcome]()
    if is_batch:
        for outcome in _check_many(inputs, request, from_text, jobs):
            outcomes.append(outcome)
            if not as_json:
                say(summary.object_text(outcome, shows_all))
    elif inputs[0].is_text:
        outcomes.append(from_text(inputs[0]))
    else:
        with status_line("checking") as tell:
            outcomes.append(_alone(inputs[0], request, tell))
    if all(each.status == SKIPPED for each in outcomes):
        raise Error(summary.nothing_judged(paths, mcpu, kernels, outcomes))
    if sarif is not None:
        from waveproof._objects.sarif import sarif_text

        files.write_output(sarif, sarif_text(outcomes))
    verdict = outcomes[0].verdict
    if as_json:
        common.print_json(
            common.verdict_json(verdict) if verdict and not is_batch else summary.as_json(outcomes)
        )
    elif verdict and not is_batch:
        say(f"{common.verdict_text(verdict, shows_all)}\n{summary.summary_line(outcomes[0])}")
    else:
        say(summary.closing_text(outcomes))
    raise click.exceptions.Exit(summary.exit_code(outcomes))


def _printer(to_stderr: bool) -> Callable[[str], None]:
    """A line of progress sends all that is printed to its terminal, so a file is named apart."""
    stream = sys.stderr if to_stderr else sys.stdout
    return partial(click.echo, file=None if stream.isatty() else stream, err=to_stderr)


def _check_many(
    inputs: Sequence[Input], request: CheckRequest, from_text: Callable[[Input], Outcome], jobs: int
) -> Iterator[Outcome]:
    if request.mcpu:
        family_of_chip(request.mcpu)
    with status_line("checking") as tell:
        outcomes = batch.check_all(_work(inputs, request, from_text), request, jobs, tell)
        for done, outcome in enumerate(outcomes):
            is_whole_input = not done and [outcome.name] == [each.name for each in inputs]
            if outcome.status == REFUSED and is_whole_input:
                raise Error(f"{outcome.name}: {outcome.reason}")
            yield outcome


def _objects_in_folders(inputs: Sequence[Input], output: str | None) -> list[Path]:
    """An earlier report in a folder may be replaced, but none of the folder's objects."""
    if output is None or not Path(output).is_file() or Input.named(output).is_text:
        return []
    return [path for source in inputs if source.is_folder for path in source.paths()]


def _work(
    inputs: Sequence[Input], request: CheckRequest, from_text: Callable[[Input], Outcome]
) -> Iterator[tuple[str, NamedObject] | Outcome]:
    for source in inputs:
        if not source.is_text:
            yield from batch.objects_of(source, request.mcpu)
            continue
        try:
            outcome = from_text(source)
        except Error as error:
            outcome = Outcome(source.name, source.name, "", REFUSED, reason=str(error))
        if outcome.status != SKIPPED or not request.kernels:
            yield outcome


def _alone(
    source: Input,
    request: CheckRequest,
    tell: Callable[[str], None] = lambda text: None,
    binary: bytes | None = None,
    lines: Callable[[Loaded], dict[int, str]] | None = None,
) -> Outcome:
    binary = source.read() if binary is None else binary
    verdict = check_object(binary, request, lines, lambda kernel: tell(f"checking {kernel}"))
    named = source.name, source.name, chip_named_by(binary)
    if not verdict.kernels:
        return Outcome(*named, SKIPPED, reason="it holds no code")
    return Outcome(*named, verdict.status, verdict)


def _check_assembly(
    source: Input, request: CheckRequest, options: dict[str, Any], sarif: str | None
) -> Outcome:
    """Findings name source lines. An instruction from a macro has the line of the macro's use."""
    from waveproof.backend.mc.asm import assemble_with_lines

    assembled = assemble_with_lines(
        read_text(source.read(), source.name, "assembly"),
        mcpu=request.mcpu,
        mattr=request.mattr,
        filename=source.name,
        check_bus=False,
        **options,
    )
    files.protect(assembled.included, [sarif])

    def lines(loaded: Loaded) -> dict[int, str]:
        flags = E.SHF_ALLOC | E.SHF_EXECINSTR
        names = [s.name for s in read_elf(assembled.binary).sections if s.flags & flags == flags]
        extents = dict(zip(names, loaded.code.executable, strict=True))
        return {
            extents[section].start + offset: f"{line.outermost.filename}:{line.outermost.number}"
            for (section, offset), line in assembled.lines.items()
            if section in extents
        }

    return _alone(source, request, binary=assembled.binary, lines=lines)
