"""`waveproof prove`."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import click

from waveproof._commands import common, pools
from waveproof.specs.errors import Error
from waveproof.verify.proofs import runner
from waveproof.verify.verdict import Status, worst

_COLUMNS = ("smt", "exhaustive", "assumed", "unknown", "refuted")


@contextmanager
def _workers(jobs: int, scheduler: str | None) -> Iterator[Executor | None]:
    if scheduler is not None:
        with pools.cluster(scheduler) as (executor, _):
            yield executor
    elif jobs == 1:
        yield None
    else:
        processes = ProcessPoolExecutor(jobs)
        try:
            yield processes
        finally:
            processes.shutdown(cancel_futures=True)


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"cannot create {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise Error(f"cannot write to {folder}")


def _summary(results: Sequence[runner.Result]) -> str:
    """What was not proved, one by one, and then counts by family and method."""
    lines = []
    families: dict[str, Counter[str]] = {}
    for result in results:
        column = result.method if result.status == "proved" else result.status
        families.setdefault(result.name.partition("/")[0], Counter())[column] += 1
        if result.status == "assumed":
            lines.append(f"{result.name}: assumed: {result.detail}")
        elif result.status != "proved":
            lines.append(f"{result.place}: {result.name}: {common.styled(Status(result.status))}")
            lines += [f"    {line}" for line in result.detail.splitlines()]
    families["all"] = sum(families.values(), Counter())
    lines.append(f"{'family':12}" + "".join(f"{column:>12}" for column in _COLUMNS))
    for family, counts in families.items():
        lines.append(f"{family:12}" + "".join(f"{counts[column]:12}" for column in _COLUMNS))
    if sampled := sum(result.sampled for result in results):
        lines.append(f"{sampled} of these took a seeded sample of their cases; see --exhaustive.")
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
@click.option(
    "--smtlib", metavar="DIR", type=click.Path(path_type=Path), help="Write each query there."
)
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
        _make_folder(smtlib)
    results = []
    with _workers(min(jobs or os.cpu_count() or 1, len(names)), scheduler) as executor:
        coming = runner.run(names, executor, exhaustive, smtlib)
        with common.progress("proving", len(names)) as advance:
            for result in coming:
                results.append(result)
                advance()
    results.sort()
    failures = [Status(r.status) for r in results if r.status not in ("proved", "assumed")]
    status = worst([Status.PROVED, *failures])
    if as_json:
        common.print_json({"status": status, "results": [result._asdict() for result in results]})
    else:
        click.echo(_summary(results))
    raise click.exceptions.Exit(common.EXIT_CODES[status])
