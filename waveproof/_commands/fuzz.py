"""`waveproof fuzz`."""

import json
import math
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from waveproof._commands import common
from waveproof._commands.plumbing import pools
from waveproof._commands.plumbing.progress import status_line
from waveproof._fuzzing import Waveproof
from waveproof._inputs import read_file
from waveproof.specs.decoding import decode_text
from waveproof.specs.errors import Error
from waveproof.verify.check.verdict import Status
from waveproof.verify.fuzz.campaign import Campaign
from waveproof.verify.fuzz.folder import Folder, State, replay_command
from waveproof.verify.fuzz.oracles import KINDS, Job
from waveproof.verify.fuzz.pairs.pair import holds_pair, pair_from_file
from waveproof.verify.fuzz.program import from_file
from waveproof.verify.fuzz.races.program import holds_races, racy_from_file
from waveproof.verify.fuzz.trials import judge

_DEFAULTS = {"mcpu": "gfx1100", "mattr": "", "compiler": "waveproof"}
_DEFAULT_SECONDS = 60
_AGAINST_CHECKER = "against-checker"
_MODES = {_AGAINST_CHECKER: "the checker", "races": "the search for races"}
_USUAL_LLC = "llc-22"
_LONGEST_LIST = 12
_UNKNOWN = "unknown: "
_PROVE_EVERY_FOR_LLVM = 50  # with no witness, a proof costs as much as running dozens of programs


def _job(settings: dict[str, Any], llc: str) -> Job:
    # A file never chooses the program that is run.
    if not llc and settings["compiler"] == "llvm" and settings.get("llc"):
        raise Error(f"this was tested with --llc {settings['llc']}: pass that option again")
    if llc and not shutil.which(llc):
        raise Error(f"cannot run {llc}: no such program")
    job = Job(
        Waveproof.of(str(settings["mcpu"]), str(settings["mattr"])), settings["compiler"], llc
    )
    mode = next((name for name in _MODES if settings.get(name)), "")
    if not mode:
        return job
    if job.is_r600:
        raise Error(f"--{mode} needs a gfx chip, and not {job.product.mcpu}")
    if mode == "races":
        return job._replace(races=True)
    return job._replace(against_checker=True, llc=llc or shutil.which(_USUAL_LLC) or "")


def _replay(path: Path, given: dict[str, Any], llc: str, as_json: bool) -> int:
    text = decode_text(read_file(path), str(path), "LLVM IR")
    read = (
        pair_from_file if holds_pair(text) else racy_from_file if holds_races(text) else from_file
    )
    program, notes = read(text, str(path))
    try:
        settings = _DEFAULTS | json.loads(notes["settings"]) | given
    except (KeyError, TypeError, ValueError):
        raise Error(f"{path}: the comment that holds its settings is damaged") from None
    judgement = judge(_job(settings, llc), program)
    fault = judgement.fault
    if as_json:
        findings = [fault._asdict()] if fault and fault.kind != "unknown" else []
        common.print_json({"programs": 1, "status": judgement.status or None, "findings": findings})
    else:
        text = f"{fault.kind}: {fault.message}" if fault else f"no finding: {judgement.status}"
        click.echo(common.printable(text))
    return 0 if fault is None else 3 if fault.kind == "unknown" else 1


def _state(folder: Folder, given: dict[str, Any]) -> State:
    """That of the folder's campaign, if it has one, and else a new one."""
    state = folder.load()
    if state is None:
        is_sampled = given.get("compiler") == "llvm" and _AGAINST_CHECKER not in given
        every = _PROVE_EVERY_FOR_LLVM if is_sampled else 1
        return State(_DEFAULTS | {"seed": secrets.randbelow(1 << 32), "prove-every": every} | given)
    for name, value in given.items():
        if state.settings.get(name) != value:
            raise Error(
                f"{folder.path} holds a campaign with another --{name}:"
                " leave that option out to resume it, or choose another folder"
            )
    return state


def _new_folder(mcpu: str) -> Path:
    return next(
        path for n in range(1, sys.maxsize) if not (path := Path(f"fuzz-{mcpu}-{n}")).exists()
    )


@contextmanager
def _pool(scheduler: str | None, jobs: int | None) -> Iterator[tuple[Executor, int]]:
    if scheduler:
        with pools.cluster(scheduler) as (executor, threads):
            yield executor, jobs or threads
        return
    # Each thread only waits for a child process of its own.
    jobs = jobs or os.cpu_count() or 1
    with ThreadPoolExecutor(jobs) as executor:
        yield executor, jobs


def _activity(state: State) -> str:
    counts = f"{state.programs} programs, {state.counts['proved']} proved"
    return f"{state.seconds:.0f} s: {counts}, {len(state.findings)} findings"


def _report(campaign: Campaign) -> dict[str, Any]:
    state = campaign.state
    reached = set[str]().union(*state.reached)
    families: dict[str, dict[str, Any]] = {}
    is_steered = campaign.job.compiler == "waveproof" and not any(map(state.settings.get, _MODES))
    for goal in campaign.goals if is_steered else ():
        family, _, name = goal.partition("/")
        entry = families.setdefault(family, {"total": 0, "missed": []})
        entry["total"] += 1
        entry["missed"] += [] if goal in reached else [name]
    findings = sorted(state.findings, key=lambda f: (KINDS.index(f.kind), f.program))
    return {
        **state.settings,
        "folder": str(campaign.folder.path),
        "programs": state.programs,
        "seconds": round(state.seconds, 1),
        "verdicts": {status.value: state.counts[status.value] for status in Status},
        "unknown_causes": {
            cause.removeprefix(_UNKNOWN): count
            for cause, count in state.counts.most_common()
            if cause.startswith(_UNKNOWN)
        },
        "run_on_host": state.counts["on host"],
        "coverage": families,
        "losses": campaign.losses,
        "findings": [vars(f) | {"file": str(campaign.folder.path / f.file)} for f in findings],
    }


def _text(report: dict[str, Any]) -> Iterator[str]:
    programs, seconds = report["programs"], report["seconds"]
    tested = next((what for mode, what in _MODES.items() if report.get(mode)), report["compiler"])
    yield (
        f"{report['mcpu']}, {tested}, seed {report['seed']}: {programs} programs in"
        f" {seconds:.0f} s, {programs / max(seconds, 0.1):.1f} a second"
    )
    verdicts = ", ".join(f"{count} {status}" for status, count in report["verdicts"].items())
    if report.get(_AGAINST_CHECKER):
        yield f"verdicts on the second programs: {verdicts}"
    elif report.get("races"):
        yield f"verdicts: {verdicts}"
    else:
        yield f"verdicts: {verdicts}; {report['run_on_host']} programs also ran on the host"
    for cause, count in list(report["unknown_causes"].items())[:_LONGEST_LIST]:
        yield f"  unknown ({count} programs): {cause}"
    for family, entry in report["coverage"].items():
        missed = entry["missed"]
        names = ", ".join(missed[:_LONGEST_LIST]) + ", ..." * (len(missed) > _LONGEST_LIST)
        never = f"; never {names}" if missed else ""
        yield f"{family}: {entry['total'] - len(missed)} of {entry['total']} reached{never}"
    yield from report["losses"][:_LONGEST_LIST]
    for finding in report["findings"]:
        yield f"{finding['kind']} ({finding['count']} programs): {finding['message']}"
        yield f"  {finding['instructions']} instructions: {replay_command(finding['file'], report)}"
    yield f"{len(report['findings']) or 'no'} findings; resume with --out {report['folder']}"


@click.command(
    epilog="""\b
Examples:
  waveproof fuzz --mcpu gfx1100 --seconds 600 --out campaign
  waveproof fuzz --mcpu gfx900 --llc llc-22 --programs 1000 --seed 1
  waveproof fuzz --mcpu gfx942 --against-checker
  waveproof fuzz --replay campaign/mismatch-17.ll"""
)
@click.option("--mcpu", "-mcpu", metavar="CHIP", help="The chip. By default, gfx1100.")
@common.mattr_option
@click.option("--compiler", type=click.Choice(["waveproof", "llvm"]), help="The compiler to test.")
@click.option("--llc", metavar="PROGRAM", default="", help="Test this llc, not llvmlite's LLVM.")
@click.option(
    "--against-checker",
    is_flag=True,
    default=None,
    help="Judge each program against the code of a slightly different one.",
)
@click.option(
    "--races", is_flag=True, default=None, help="Plant races, and see that they are found."
)
@click.option("--seconds", type=click.FloatRange(0), metavar="N", help="By default, 60.")
@click.option("--programs", type=click.IntRange(0), metavar="N", help="Stop at this many in all.")
@click.option("--seed", type=int, metavar="N", help="By default, a random one.")
@click.option(
    "-j", "--jobs", metavar="N", type=click.IntRange(1), help="Processes. By default, one a core."
)
@click.option("--out", metavar="DIR", type=click.Path(path_type=Path), help="A folder to resume.")
@click.option(
    "--prove-every",
    metavar="N",
    type=click.IntRange(1),
    help=f"Prove one program in N. By default 1, and {_PROVE_EVERY_FOR_LLVM} for LLVM's code.",
)
@click.option("--strict", is_flag=True, help="Count an unknown verdict as a finding.")
@click.option("--replay", metavar="FILE", type=click.Path(path_type=Path), help="Judge a finding.")
@pools.scheduler_option
@common.json_option
def command(
    llc: str,
    seconds: float | None,
    programs: int | None,
    jobs: int | None,
    out: Path | None,
    strict: bool,
    replay: Path | None,
    scheduler: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Compile, prove and run random programs, and shrink those that fail."""
    if settings["against_checker"] and (settings["compiler"] or settings["prove_every"]):
        raise click.UsageError("--against-checker uses both compilers, and proves every program.")
    others = ("against_checker", "compiler", "prove_every")
    if settings["races"] and (llc or any(settings[name] for name in others)):
        raise click.UsageError("--races takes no other choice of what to test.")
    if llc and settings["compiler"] == "waveproof":
        raise click.UsageError("--llc is for --compiler llvm.")
    given = {name.replace("_", "-"): value for name, value in settings.items() if value is not None}
    given |= {"compiler": "llvm", "llc": llc} if llc else {}
    if replay:
        raise click.exceptions.Exit(_replay(replay, given, llc, as_json))
    folder = Folder(out or _new_folder(given.get("mcpu", _DEFAULTS["mcpu"])))
    state = _state(folder, given)
    job = _job(_DEFAULTS | state.settings, llc)
    if seconds is None:
        seconds = _DEFAULT_SECONDS if programs is None else math.inf
    with _pool(scheduler, jobs) as (executor, parallel), status_line("starting") as tell:
        campaign = Campaign(job, state, folder, executor, parallel, strict)
        campaign.run(
            seconds, math.inf if programs is None else programs, lambda s: tell(_activity(s))
        )
    report = _report(campaign)
    if as_json:
        common.print_json(report)
    else:
        click.echo(common.printable("\n".join(_text(report))))
    raise click.exceptions.Exit(1 if state.findings else 0)
