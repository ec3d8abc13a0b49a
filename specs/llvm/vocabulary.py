"""What the reader does with each word of the IR. `vocabulary.txt` is the table."""

from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path


class Treatment(StrEnum):
    HONOURED = "honoured"
    DROPPED = "dropped"
    PROMISE = "promise"
    OPAQUE = "opaque"
    NOTED = "noted"
    REFUSED = "refused"
    UNKNOWN = "unknown"


@cache
def table() -> dict[str, Treatment]:
    rows: dict[str, Treatment] = {}
    current = Treatment.UNKNOWN
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        if line.startswith(" "):
            rows.update(dict.fromkeys(line.split(), current))
        elif line and not line.startswith("#"):
            current = Treatment(line.partition(":")[0])
    return rows


@cache
def _patterns() -> list[tuple[str, str]]:
    """Each row that is a pattern, after the text with which its matches start."""
    starts = {row: row.replace("?", "*").partition("*")[0] for row in table()}
    return [(start, row) for row, start in starts.items() if start != row]


@cache
def treatment(word: str) -> Treatment:
    if word in table():
        return table()[word]
    if word.startswith("-"):
        return treatment("+" + word[1:])
    rows = (row for start, row in _patterns() if word.startswith(start) and fnmatchcase(word, row))
    return table().get(next(rows, ""), Treatment.UNKNOWN)
