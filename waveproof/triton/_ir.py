"""Triton's LLVM IR: what it permits, and which line of Python each instruction came from."""

import re
from functools import cached_property

from waveproof._driver import ModuleSource
from waveproof._family import Loaded
from waveproof._report.debug_lines import TAG, locations, tagged
from waveproof.specs.objects.source_lines import SourceLine
from waveproof.specs.witness.stored import unpack

_FUSABLE = re.compile(r"^(\s*%\S+ = f(?:add|sub|mul)) (?![a-z ]*\b(?:contract|fast)\b)", re.M)


def as_compiled(ir: str, fuses: bool) -> str:
    """Triton tells its code generator to fuse by an option, which the IR does not show.

    Under Triton's own name the IR would be taken to allow it either way.
    """
    ir = ir.replace('producer: "triton"', 'producer: "triton, as compiled"')
    return _FUSABLE.sub(r"\1 contract ", ir) if fuses else ir


class WitnessLines:
    """Lines for an object of ours, which has a witness in place of DWARF. For messages only."""

    def __init__(self, ir: str, loaded: Loaded, name: str) -> None:
        self._ir, self._loaded, self._name = ir, loaded, name

    def at(self, address: int) -> SourceLine | None:
        return next((line for addresses, line in self._spans if address in addresses), None)

    @cached_property
    def _spans(self) -> list[tuple[range, SourceLine]]:
        from waveproof._report.links import link

        (kernel,) = ModuleSource(tagged(self._ir)).read().kernels
        view, witness = self._loaded.view(self._name), unpack(self._loaded.code.witness)[self._name]
        lines, spans = locations(self._ir), []
        for row, numbers in zip(view.rows, link(view, kernel, witness).lines, strict=True):
            tags = [tag for number in numbers for tag in TAG.findall(kernel.text[number])]
            if known := [lines[tag] for tag in tags if tag in lines]:
                spans.append((row.addresses, known[0]))
        return spans
