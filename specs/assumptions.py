"""What a verdict can take for granted. `assumptions.toml` is the table."""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path


@cache
def table() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def assumption(name: str, /, **fields: object) -> str:
    return table()[name]["text"].format(**fields)


def is_sampled(assumptions: Iterable[str]) -> bool:
    """Whether `prove` only tests one of them on samples."""
    return any(each.endswith("(tested on samples, not proved)") for each in assumptions)
