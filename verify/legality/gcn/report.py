"""The wording that all legality findings share."""

from collections.abc import Mapping

from waveproof.specs.gcn import footprint as F
from waveproof.specs.gcn.chips import Target
from waveproof.specs.gcn.instruction import EXEC, M0, VCC, Instruction
from waveproof.specs.gcn.syntax import show
from waveproof.verify.verdict import Finding, Status

_SPECIAL_NAMES = {VCC: "vcc_lo", VCC + 1: "vcc_hi", M0: "m0", EXEC: "exec_lo", EXEC + 1: "exec_hi"}


class Report:
    """Collects one kernel's findings. `lines` gives the source line at an address, if any."""

    def __init__(self, kernel: str, target: Target, lines: Mapping[int, str]) -> None:
        self.kernel = kernel
        self.target = target
        self.lines = lines
        self.findings: dict[Finding, None] = {}

    def add(
        self, rule: str, message: str, address: int | None = None, status: Status = Status.REFUTED
    ) -> None:
        self.findings[Finding(status, rule, message, self.kernel, address)] = None

    def note(self, rule: str, message: str, address: int | None = None) -> None:
        self.add(rule, message, address, Status.PROVED)

    def place(self, address: int) -> str:
        return self.lines.get(address) or f"{address:#x}"

    def text(self, instruction: Instruction) -> str:
        return f"`{show(instruction, self.target)}`"

    def cite(self, instruction: Instruction) -> str:
        return f"{self.text(instruction)} at {self.place(instruction.address)}"


def register_name(bits: int) -> str:
    """The lowest register of a set."""
    number = (bits & -bits).bit_length() - 1
    if number >= F.FIRST_VGPR:
        return f"v{number - F.FIRST_VGPR}"
    return _SPECIAL_NAMES.get(number, f"s{number}")
