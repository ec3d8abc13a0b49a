"""Where a statement of a race stands: in the source, and in the object that a report shows."""

import re
from dataclasses import replace
from functools import cached_property

from waveproof._driver import ModuleSource, load
from waveproof._report.debug_lines import TAG, locations, tagged
from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Statement
from waveproof.specs.witness import stored
from waveproof.verify.check.refinement.memory import cite

_ACCESS = re.compile(r"[ \t]+(?:%\S+ = )?(?:load|store|atomicrmw|cmpxchg|(?:\w+ )?call) [^;\r]*")
_ROW = re.compile(r"!row\.(\d+)")


def _with_rows(ir: str) -> str:
    def numbered(number: int, line: str) -> str:
        found = _ACCESS.match(line)
        return f"{found[0]}, !row.{number} !{{}}" if found else line

    return "\n".join(numbered(*each) for each in enumerate(ir.split("\n"), 1))


class Places:
    """`binary` is empty if there is no report."""

    def __init__(self, program: ModuleSource, binary: bytes = b"") -> None:
        self.program, self._binary = program, binary

    def cite(self, kernel: str, statement: Statement) -> str:
        line = self._lines.get((kernel, statement.number))
        return f"{cite(statement)} at {line}" if line else cite(statement)

    @cached_property
    def _lines(self) -> dict[tuple[str, int], str]:
        """What debug information says, or else the line of IR. Bitcode has neither."""
        source = self.program.source
        ir = source if isinstance(source, str) else source.decode("utf-8-sig", "surrogateescape")
        try:
            module = replace(self.program, source=_with_rows(tagged(ir))).read()
        except Error:
            return {}
        known, lines = locations(ir), {}
        for kernel in module.kernels:
            for each in kernel.statements:
                if (tag := TAG.search(each.source)) and tag[1] in known:
                    lines[kernel.name, each.number] = str(known[tag[1]])
                elif row := _ROW.search(each.source):
                    lines[kernel.name, each.number] = f"{self.program.name}:{row[1]}"
        return lines

    def address_of(self, kernel: str, statement: Statement) -> int | None:
        return self._addresses.get((kernel, statement.number))

    @cached_property
    def _addresses(self) -> dict[tuple[str, int], int]:
        """The first instruction that carries out each statement."""
        if not self._binary:
            return {}
        code = load(self._binary, None).code
        found: dict[tuple[str, int], int] = {}
        for kernel, witness in stored.unpack(code.witness).items():
            entry = int(getattr(code.kernels[kernel], "entry", 0))
            for offset, covers in witness.covers.items():
                for each in covers:
                    found.setdefault((kernel, each.statement), entry + offset)
        return found
