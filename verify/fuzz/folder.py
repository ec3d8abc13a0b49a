"""A campaign's state, and the folder that keeps it and its findings."""

import json
import os
import shlex
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from waveproof.specs.errors import Error
from waveproof.verify.fuzz.pairs.pair import Pair
from waveproof.verify.fuzz.program import FuzzProgram, to_file
from waveproof.verify.fuzz.races.program import RacyProgram

Program = FuzzProgram | Pair | RacyProgram

# Program n belongs to shard n % SHARDS, and is steered only by the earlier programs of its shard.
SHARDS = 64

_VERSION = 1
_STATE = "campaign.json"


@dataclass
class StoredFinding:
    """The first program that failed for one `cause`, at its smallest so far."""

    kind: str
    cause: str
    message: str
    file: str
    program: int
    instructions: int
    count: int = 1


@dataclass
class State:
    """`settings` say what is being tested. `done` and `reached` have an entry for each shard."""

    settings: dict[str, Any]
    done: list[int] = field(default_factory=lambda: [0] * SHARDS)
    reached: list[set[str]] = field(default_factory=lambda: [set() for _ in range(SHARDS)])
    counts: Counter[str] = field(default_factory=Counter)
    findings: list[StoredFinding] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def programs(self) -> int:
        return sum(self.done)


def replay_command(path: str, settings: dict[str, Any]) -> str:
    llc = ["--llc", settings["llc"]] if settings.get("llc") else []
    return shlex.join(["waveproof", "fuzz", *llc, "--replay", path])


class Folder:
    """Each file appears whole or not at all, so a campaign may be killed at any time."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def _write(self, name: str, text: str) -> None:
        draft = self.path / f".{name}.{os.getpid()}"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            draft.write_text(text, encoding="utf-8")
            draft.replace(self.path / name)
        except OSError as error:
            raise Error(f"cannot write to {self.path}: {error.strerror}") from None

    def load(self) -> State | None:
        path = self.path / _STATE
        if not path.is_file():
            return None
        try:
            stored = json.loads(path.read_bytes())
            names = stored["names"]
            state = State(
                dict(stored["settings"]),
                [int(count) for count in stored["done"]],
                [
                    {name for at, name in enumerate(names) if int(bits, 16) >> at & 1}
                    for bits in stored["reached"]
                ],
                Counter(stored["counts"]),
                [StoredFinding(**finding) for finding in stored["findings"]],
                float(stored["seconds"]),
            )
            if (stored["version"], len(state.done), len(state.reached)) == (
                _VERSION,
                SHARDS,
                SHARDS,
            ):
                return state
        except (OSError, ValueError, KeyError, TypeError):
            pass
        raise Error(f"{path} is damaged, or from another version: choose another folder")

    def save(self, state: State) -> None:
        names = sorted(set[str]().union(*state.reached))
        bit = {name: 1 << at for at, name in enumerate(names)}
        stored = {
            "version": _VERSION,
            **vars(state),
            "names": names,
            "reached": [f"{sum(map(bit.__getitem__, shard)):x}" for shard in state.reached],
            "findings": [vars(finding) for finding in state.findings],
        }
        self._write(_STATE, json.dumps(stored))

    def save_finding(
        self, finding: StoredFinding, program: Program, settings: dict[str, Any]
    ) -> None:
        notes = {
            finding.kind: finding.message,
            "replay": replay_command(str(self.path / finding.file), settings),
            "settings": json.dumps(settings),
        }
        text = (
            to_file(program, notes) if isinstance(program, FuzzProgram) else program.to_file(notes)
        )
        self._write(finding.file, text)

    def remove(self, finding: StoredFinding) -> None:
        (self.path / finding.file).unlink(missing_ok=True)
