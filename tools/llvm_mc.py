"""llvm-mc as a black box that assembles and disassembles batches of single instructions."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

_LISTED = re.compile(r"^\s*(\S.*?)\s*; encoding: \[(.*)\]$", re.MULTILINE)
_REFUSED = re.compile(r"^<stdin>:(\d+):\d+: error", re.MULTILINE)
_BATCH = 4000


class Listed(NamedTuple):
    """An instruction as llvm-mc prints and encodes it."""

    text: str
    data: bytes

    @property
    def word(self) -> int:
        return int.from_bytes(self.data, "little")

    @property
    def mnemonic(self) -> str:
        return re.sub(r"_e32$|_e64$", "", self.text.split()[0])


@dataclass(frozen=True)
class LlvmMc:
    chip: str
    wave_size: int = 64
    program: str = "llvm-mc-22"
    names_halves: bool = False  # as `v0.l`, on a chip for which that is not the default

    def _run(self, lines: Sequence[str], *options: str) -> subprocess.CompletedProcess[str]:
        command = [self.program, "-triple=amdgcn", f"-mcpu={self.chip}", "-show-encoding"]
        features = f"+wavefrontsize{self.wave_size}" + ",+real-true16" * self.names_halves
        command += [f"-mattr={features}", *options]
        return subprocess.run(
            command, input="\n".join(lines) + "\n", capture_output=True, text=True
        )

    def assemble(self, lines: Sequence[str]) -> list[Listed | None]:
        """One answer a line: None where llvm-mc refuses or crashes."""
        if len(lines) <= _BATCH:
            result = self._run(lines)
            refused = {int(number) - 1 for number in _REFUSED.findall(result.stderr)}
            found = _LISTED.findall(result.stdout)
            if result.returncode >= 0 and len(found) + len(refused) == len(lines):
                listed = (Listed(text, _bytes(data)) for text, data in found)
                return [None if n in refused else next(listed) for n in range(len(lines))]
            if len(lines) == 1:
                return [None]
        middle = len(lines) // 2
        return self.assemble(lines[:middle]) + self.assemble(lines[middle:])

    def disassemble(self, encodings: Sequence[bytes]) -> list[str]:
        """The text of those that decode. Some bytes crash llvm-mc, so a batch may be split."""
        if len(encodings) <= _BATCH:
            lines = ["[" + ",".join(map(hex, data)) + "]" for data in encodings]
            result = self._run(lines, "--disassemble")
            if result.returncode >= 0:
                return [text for text, _ in _LISTED.findall(result.stdout)]
            if len(encodings) == 1:
                return []
        middle = len(encodings) // 2
        return self.disassemble(encodings[:middle]) + self.disassemble(encodings[middle:])

    def round_trip(self, encodings: Sequence[bytes]) -> list[Listed]:
        """What comes of disassembling and then assembling."""
        texts = list(dict.fromkeys(self.disassemble(encodings)))
        return [listed for listed in self.assemble(texts) if listed]


def _bytes(listing: str) -> bytes:
    return bytes.fromhex(listing.replace("0x", "").replace(",", ""))
