"""Finds the proofs, and runs them."""

import importlib
import pkgutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, as_completed
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import waveproof.verify.proofs as package
from waveproof.verify.check.smt import export
from waveproof.verify.check.smt.solver import Undecided
from waveproof.verify.child import Died
from waveproof.verify.proofs.framework import Method, Proof, Refuted, Session


class Result(NamedTuple):
    """`status` is `proved`, `refuted`, `unknown`, or `assumed` for one that passed its samples."""

    name: str
    status: str
    method: Method
    seconds: float
    sampled: bool  # only some of its cases were covered
    place: str
    detail: str


@cache
def catalog() -> dict[str, Proof]:
    found: dict[str, Proof] = {}
    for entry in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        for proof in getattr(importlib.import_module(entry.name), "proofs", tuple)():
            if found.setdefault(proof.name, proof) is not proof:
                raise ValueError(f"two proofs are named {proof.name}")
    return dict(sorted(found.items()))


def select(globs: Sequence[str] = ()) -> list[str]:
    return [name for name in catalog() if not globs or any(fnmatchcase(name, g) for g in globs)]


def attempt(proof: Proof, exhaustive: bool = False, smtlib: Path | None = None) -> Result:
    session, start = Session(proof.name, exhaustive, smtlib), time.perf_counter()
    try:
        proof.check(session)
        status = "assumed" if proof.method == "assumed" else "proved"
        detail = "; ".join(filter(None, (proof.reason, session.note)))
    except Refuted as failure:
        status, detail = "refuted", str(failure)
        if session.satisfied:
            session.export(session.satisfied, "sat")
    except Undecided as failure:
        status, detail = "unknown", f"the solver gave up: {failure}"
    seconds = round(time.perf_counter() - start, 3)
    return Result(proof.name, status, proof.method, seconds, session.sampled, proof.place, detail)


def _attempt_elsewhere(name: str, exhaustive: bool, exports: bool) -> tuple[Result, dict[str, str]]:
    """A worker may be on another machine, so it sends back the files of its queries."""
    with TemporaryDirectory() as folder:
        result = attempt(catalog()[name], exhaustive, Path(folder) if exports else None)
        return result, {path.name: path.read_text() for path in Path(folder).iterdir()}


def run(
    names: Sequence[str],
    executor: Executor | None = None,
    exhaustive: bool = False,
    smtlib: Path | None = None,
) -> Iterator[Result]:
    """Results, in the order in which they are ready. A proof that loses its worker is unknown."""
    if executor is None:
        yield from (attempt(catalog()[name], exhaustive, smtlib) for name in names)
        return
    futures = {executor.submit(_attempt_elsewhere, n, exhaustive, bool(smtlib)): n for n in names}
    for future in as_completed(futures):
        proof = catalog()[futures.pop(future)]
        try:
            result, files = future.result()
        except Died as death:
            detail = f"its worker was lost: {death}"
            yield Result(proof.name, "unknown", proof.method, 0, False, proof.place, detail)
            continue
        for file_name, text in files.items() if smtlib else ():
            export.save(Path(str(smtlib), Path(file_name).name), text)
        yield result
