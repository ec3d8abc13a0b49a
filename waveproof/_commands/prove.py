"""`waveproof prove`."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path

import click

from waveproof._commands import common
from waveproof._commands.plumbing import pools
from waveproof._commands.plumbing.progress import status_line
from waveproof._workers import Workers
from waveproof.specs.errors import Error
from waveproof.verify.check.smt import export
from waveproof.verify.check.verdict import Status, worst
from waveproof.verify.proofs import runner

_COLUMNS = ("smt", "exhaustive", "sampled", "assumed", "unknown", "refuted")


@contextmanager
def _workers(jobs: int, scheduler: str | None) -> Iterator[Executor | None]:
    if scheduler is not None:
        with pools.cluster(scheduler) as (executor, _):
            yield executor
    elif jobs == 1:
        yield None
    else:
        with Workers(jobs) as workers:
            yield workers


def _column(result: runner.Result) -> str:
    if result.status != "proved":
        return result.status
    return "sampled" if result.sampled else result.method


def _summary(results: Sequence[runner.Result]) -> str:
    """What was not proved, one by one, and then counts by family and method."""
    lines = []
    families: dict[str, Counter[str]] = {}
    for result in results:
        families.setdefault(result.name.partition("/")[0], Counter())[_column(result)] += 1
        if result.status == "assumed":
            lines.append(f"{result.name}: assumed: {result.detail}")
        elif result.status != "proved":
            lines.append(f"{result.place}: {result.name}: {common.styled(Status(result.status))}")
            lines += [f"    {line}" for line in result.detail.splitlines()]
    families["all"] = sum(families.values(), Counter())
    lines.append(f"{'family':12}" + "".join(f"{column:>12}" for column in _COLUMNS))
    for family, counts in families.items():
        lines.append(f"{family:12}" + "".join(f"{counts[column]:12}" for column in _COLUMNS))
    if families["all"]["sampled"]:
        lines.append("A sampled result holds of the cases that were drawn; --json says which.")
    return "\n".join(lines)


@click.command(
    epilog="""\b
Examples:
  waveproof prove
  waveproof prove --only 'lemma/udiv.*' --smtlib queries"""
)
@click.option("--only", metavar="GLOB", multiple=True, help="Proofs by name. May be repeated.")
@click.option(
    "-j", "--jobs", metavar="N", type=click.IntRange(1), help="Processes. By default, one a core."
)
@click.option("--exhaustive", is_flag=True, help="Also the sweeps and widths that take minutes.")
@common.smtlib_option
@pools.scheduler_option
@common.json_option
def command(
    only: tuple[str, ...],
    jobs: int | None,
    exhaustive: bool,
    smtlib: Path | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Prove the backend's rules, and the lemmas that the checker relies on, for all inputs."""
    names = runner.select(only)
    if not names:
        families = dict.fromkeys(f"{name.partition('/')[0]}/*" for name in runner.select())
        raise Error(f"no proof is named {' or '.join(only)}; try {', '.join(families)}")
    if smtlib is not None:
        export.make_folder(smtlib)
    results = []
    with _workers(min(jobs or os.cpu_count() or 1, len(names)), scheduler) as executor:
        coming = runner.run(names, executor, exhaustive, smtlib)
        with status_line("proving") as tell:
            for result in coming:
                results.append(result)
                tell(f"proving, {len(results)} of {len(names)}, after {result.name}")
    results.sort()
    failures = [Status(r.status) for r in results if r.status not in ("proved", "assumed")]
    status = worst([Status.PROVED, *failures])
    if as_json:
        common.print_json({"status": status, "results": [result._asdict() for result in results]})
    else:
        click.echo(_summary(results))
    raise click.exceptions.Exit(common.EXIT_CODES[status])
