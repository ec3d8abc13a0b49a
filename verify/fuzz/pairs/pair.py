"""Two programs with their launches, and the `.ll` file that keeps them."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from waveproof.specs.errors import Error

INPUT_WORDS = 16  # for each work-item: integers, and then as many floats
ARGUMENTS = ("i32", "i32", "float", "float")  # after the input and the output

_VERSION = 1
_FIELD = re.compile(r"^; (\w[\w -]*): (.*)\n", re.M)

Words = list[int]


class Side(NamedTuple):
    """A program, its plain twin for the interpreter, and the initial values of its globals.

    The twin spells out all that a reader might skip. It takes a count of trips and each global
    as further buffers, tests each promise itself, and yields poison where the IR leaves a choice.
    """

    text: str
    twin: str
    initial: dict[str, Words]


class PairLaunch(NamedTuple):
    """One work-group. The host sets `variables` before it, and reads them after it."""

    items: int
    args: list[Any]
    variables: dict[str, Words]


@dataclass(frozen=True)
class Pair:
    """`relaxed` has the words of an output record that depend on fast-math in the first program.

    A `nudge` picks a literal of the second program's machine code, and changes it a little.
    """

    first: Side
    second: Side
    nudge: int
    items: int
    record_words: int
    relaxed: list[int]
    inputs: list[tuple[Words, Words, dict[str, Words]]]

    @property
    def instructions(self) -> int:
        return len(re.findall(r"^  ", self.first.text, re.M))

    def launches(self) -> list[PairLaunch]:
        output = np.arange(self.items * self.record_words, dtype=np.uint32) * 0x9E3779B1 >> 8
        return [
            PairLaunch(
                self.items, [np.array(data, np.uint32), output, *np.array(args, np.uint32)], set
            )
            for data, args, set in self.inputs
        ]

    def to_file(self, notes: dict[str, str]) -> str:
        """The first program as IR that any tool can read, and the rest in comments."""
        head = {"waveproof-fuzz-pair": str(_VERSION), **notes}
        fields = vars(self) | {"first": self.first[1:], "second": self.second[1:]}
        return "".join(
            (
                *(f"; {key}: {' '.join(value.split())}\n" for key, value in head.items()),
                f"\n{self.first.text}\n",
                *(f"; second: {line}\n" for line in self.second.text.splitlines()),
                f"\n; pair: {json.dumps(fields)}\n",
            )
        )


def holds_pair(text: str) -> bool:
    return text.startswith(f"; waveproof-fuzz-pair: {_VERSION}\n")


def pair_from_file(text: str, name: str) -> tuple[Pair, dict[str, str]]:
    fields = _FIELD.findall(text)
    notes = {key: value for key, value in fields if key != "second"}
    second = "".join(f"{value}\n" for key, value in fields if key == "second")
    try:
        stored = json.loads(notes.pop("pair"))
        stored["first"] = Side(_FIELD.sub("", text).strip() + "\n", *stored["first"])
        stored["second"] = Side(second, *stored["second"])
        stored["inputs"] = [tuple(each) for each in stored["inputs"]]
        pair = Pair(**stored)
        if not 0 < pair.items * pair.record_words <= 1 << 20 or not pair.launches():
            raise ValueError
    except (KeyError, TypeError, ValueError, OverflowError):
        raise Error(f"{name}: the comments that hold its inputs are damaged") from None
    return pair, notes
