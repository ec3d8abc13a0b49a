"""The wording that all legality findings share."""

from typing import Protocol

from waveproof.specs.gcn.encoding.syntax import show
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.timing.citations import Citation
from waveproof.verify.check.legality.rules import CITATIONS, DOUBTS
from waveproof.verify.check.verdict import Finding, Standing, Status


class Places(Protocol):
    def get(self, address: int, /) -> str | None:
        """What a message should call this address, if there is something better than a number."""


class Report:
    """Collects one kernel's findings."""

    def __init__(
        self, kernel: str, target: Target, places: Places, has_source: bool = True
    ) -> None:
        self.kernel = kernel
        self.target = target
        self.places = places
        self.has_source = has_source
        self.findings: dict[Finding, None] = {}
        self.assumptions: dict[str, None] = {}
        self.left_to_refinement: dict[str, None] = {}  # assumed only where there is no IR

    def add(
        self, rule: str, message: str, address: int | None = None, status: Status = Status.REFUTED
    ) -> None:
        if status == Status.REFUTED:
            self.broken(rule, message, address, CITATIONS[rule])
        else:
            self.findings[Finding(status, rule, message, self.kernel, address)] = None

    def broken(
        self, rule: str, message: str, address: int | None, citation: Citation, cause: str = ""
    ) -> None:
        standing = Standing.FIRM if citation.is_firm else Standing.DISPUTED
        self._cited(rule, message, address, standing, citation, cause)

    def doubted(self, doubt: str, message: str, address: int | None, rule: str = "") -> None:
        usual_rule, cause, citation = DOUBTS[doubt]
        self.broken(rule or usual_rule, message, address, citation, cause)

    def suspect(self, rule: str, message: str, address: int, cause: str) -> None:
        """The rule is broken only with some values, which the code does not show."""
        self._cited(rule, message, address, Standing.POSSIBLE, CITATIONS[rule], cause)

    def _cited(
        self,
        rule: str,
        message: str,
        address: int | None,
        standing: Standing,
        citation: Citation,
        cause: str,
    ) -> None:
        status = Status.REFUTED if standing == Standing.FIRM else Status.PROVED
        source = citation.text
        finding = Finding(status, rule, message, self.kernel, address, (), standing, source, cause)
        self.findings[finding] = None

    def note(self, rule: str, message: str, address: int | None = None) -> None:
        self.add(rule, message, address, Status.PROVED)

    def place(self, address: int) -> str:
        return self.places.get(address) or f"{address:#x}"

    def text(self, instruction: Instruction) -> str:
        return f"`{show(instruction, self.target)}`"

    def cite(self, instruction: Instruction) -> str:
        return f"{self.text(instruction)} at {self.place(instruction.address)}"
