"""A kernel whose races are known, and the `.ll` file that keeps it."""

import json
import re
from typing import NamedTuple

from waveproof.specs.errors import Error

INPUTS = range(4)  # all that the kernel can tell apart

_HEAD = "; waveproof-fuzz-races: 1\n"
_FIELD = re.compile(r"^; (\w[\w -]*): (.*)\n", re.M)


class RacyProgram(NamedTuple):
    """`racy` has the inputs on which one group of `items` has a race in LDS."""

    text: str
    items: int
    racy: list[int]

    @property
    def instructions(self) -> int:
        return len(re.findall(r"^  ", self.text, re.M))

    def to_file(self, notes: dict[str, str]) -> str:
        fields = notes | {"launch": json.dumps([self.items, self.racy])}
        comments = (f"; {key}: {' '.join(value.split())}\n" for key, value in fields.items())
        return "".join((_HEAD, *comments, "\n", self.text))


def holds_races(text: str) -> bool:
    return text.startswith(_HEAD)


def racy_from_file(text: str, name: str) -> tuple[RacyProgram, dict[str, str]]:
    notes = dict(_FIELD.findall(text))
    try:
        items, racy = json.loads(notes.pop("launch"))
        program = RacyProgram(_FIELD.sub("", text).lstrip(), int(items), list(map(int, racy)))
    except (KeyError, TypeError, ValueError, OverflowError):
        raise Error(f"{name}: the comment that holds its launch is damaged") from None
    return program, notes
