"""A generated kernel with its inputs, and the `.ll` file that keeps both."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.terms.evaluate import Lanes

KERNEL = "k"
INPUT_BYTES = 128  # for each work-item
WORD_ARGUMENTS = 8

_VERSION = 1
_FIELD = re.compile(r"^; (\w[\w -]*): (.*)\n", re.M)


class Slot(NamedTuple):
    """Bytes of each work-item's output record.

    `kind` is `bits`, or `loose` if the IR allows many values, or `f16`, `f32` or `f64`.
    """

    offset: int
    size: int
    kind: str


@dataclass(frozen=True)
class FuzzProgram:
    """The kernel takes its input, its output, and `scalars` as one i64 and then i32 words.

    Its output is free of races, of undefined behaviour, and outside its slots of any choice.
    """

    text: str
    groups: int
    group_size: int
    input: bytes
    scalars: bytes
    record_size: int
    slots: tuple[Slot, ...]

    @property
    def items(self) -> int:
        return self.groups * self.group_size

    @property
    def instructions(self) -> int:
        return len(re.findall(r"^  [^ \]]", self.text, re.M))

    def arguments(self) -> list[Any]:
        record = np.arange(self.record_size, dtype=np.uint32) * 0x9E3779B1 >> 24
        output = np.tile(record.astype(np.uint8), (self.items, 1))
        words = np.frombuffer(self.scalars, "<u4", offset=8)
        wide = np.frombuffer(self.scalars, "<u8", count=1)
        return [np.frombuffer(self.input, np.uint8).copy(), output, *wide, *words]

    def difference(self, expected: Lanes, found: Lanes) -> str:
        """Where two outputs first differ, or nothing. One NaN is as good as another."""
        differs = expected != found
        for offset, size, kind in self.slots:
            span = slice(offset, offset + size)
            if kind == "loose":
                differs[:, span] = False
            elif kind != "bits":
                each = int(kind[1:]) // 8
                a, b = (
                    np.isnan(out[:, span].copy().view(f"<f{each}")) for out in (expected, found)
                )
                differs[:, span] &= ~np.repeat(a & b, each, axis=1)
        if not differs.any():
            return ""
        item, byte = map(int, np.argwhere(differs)[0])
        spans = (slice(s.offset, s.offset + s.size) for s in self.slots)
        span = next((s for s in spans if s.start <= byte < s.stop), slice(byte, byte + 1))
        right, wrong = (out[item, span][::-1].tobytes().hex() for out in (expected, found))
        return f"work-item {item} has 0x{wrong} at byte {span.start}, where 0x{right} is right"


def to_file(program: FuzzProgram, notes: dict[str, str]) -> str:
    """IR that any tool can read. `notes` and the inputs are in comments."""
    launch = [program.groups, program.group_size, program.record_size, program.slots]
    before = {"waveproof-fuzz": str(_VERSION), **notes}
    after = [
        ("launch", json.dumps(launch)),
        ("scalars", program.scalars.hex(" ", 4)),
        *(
            ("input", program.input[at : at + INPUT_BYTES].hex(" ", 4))
            for at in range(0, len(program.input), INPUT_BYTES)
        ),
    ]
    head, tail = (
        "".join(f"; {key}: {' '.join(value.split())}\n" for key, value in fields)
        for fields in (before.items(), after)
    )
    return f"{head}\n{program.text}\n{tail}"


def from_file(text: str, name: str) -> tuple[FuzzProgram, dict[str, str]]:
    fields = _FIELD.findall(text)
    notes = {key: value for key, value in fields if key != "input"}
    if notes.get("waveproof-fuzz") != str(_VERSION):
        raise Error(f"{name} is not a finding that this version of `waveproof fuzz` can replay")
    try:
        groups, group_size, record_size, slots = json.loads(notes.pop("launch"))
        program = FuzzProgram(
            _FIELD.sub("", text).strip() + "\n",
            int(groups),
            int(group_size),
            bytes.fromhex("".join(value for key, value in fields if key == "input")),
            bytes.fromhex(notes.pop("scalars")),
            int(record_size),
            tuple(Slot(int(offset), int(size), str(kind)) for offset, size, kind in slots),
        )
        if len(program.input) != program.items * INPUT_BYTES or program.record_size > 1 << 20:
            raise ValueError
        output = program.arguments()[1]
        program.difference(output, output)
    except (KeyError, TypeError, ValueError):
        raise Error(f"{name}: the comments that hold its inputs are damaged") from None
    return program, notes
