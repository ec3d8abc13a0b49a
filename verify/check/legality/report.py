"""The wording that all legality findings share."""

from collections.abc import Mapping

from waveproof.specs.gcn.encoding.syntax import show
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.verify.check.verdict import Finding, Status


class Report:
    """Collects one kernel's findings. `lines` gives the source line at an address, if any."""

    def __init__(self, kernel: str, target: Target, lines: Mapping[int, str]) -> None:
        self.kernel = kernel
        self.target = target
        self.lines = lines
        self.findings: dict[Finding, None] = {}
        self.assumptions: dict[str, None] = {}
        self.left_to_refinement: dict[str, None] = {}  # assumed only where there is no IR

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
