"""Triton's LLVM IR: what it permits, and which line of Python each instruction came from."""

import posixpath
import re
from functools import cached_property

from waveproof._driver import ModuleSource
from waveproof._family import Loaded
from waveproof.specs.objects.source_lines import SourceLine
from waveproof.specs.witness.stored import unpack

_FUSABLE = re.compile(r"^(\s*%\S+ = f(?:add|sub|mul)) (?![a-z ]*\b(?:contract|fast)\b)", re.M)
_NODE = re.compile(r"^!(\d+) = (?:distinct )?!DI\w+\((.*)\)$", re.M)
_FIELD = re.compile(r'(\w+): (?:"([^"]*)"|!?(\w+))')
_ATTACHED = re.compile(r"^(  .*), !dbg !(\d+)", re.M)
_TAG = re.compile(r"!line\.(\d+)")


def as_compiled(ir: str, fuses: bool) -> str:
    """Triton tells its code generator to fuse by an option, which the IR does not show."""
    return _FUSABLE.sub(r"\1 contract ", ir) if fuses else ir


class WitnessLines:
    """Lines for an object of ours, which has a witness in place of DWARF. For messages only.

    The reader drops debug information, so each location is given to it as a kind of metadata.
    """

    def __init__(self, ir: str, loaded: Loaded, name: str) -> None:
        self._ir, self._loaded, self._name = ir, loaded, name

    def at(self, address: int) -> SourceLine | None:
        return next((line for addresses, line in self._spans if address in addresses), None)

    @cached_property
    def _spans(self) -> list[tuple[range, SourceLine]]:
        from waveproof._report.links import link

        (kernel,) = ModuleSource(_ATTACHED.sub(r"\1, !line.\2 !{}", self._ir)).read().kernels
        view, witness = self._loaded.view(self._name), unpack(self._loaded.code.witness)[self._name]
        locations, spans = _locations(self._ir), []
        for row, numbers in zip(view.rows, link(view, kernel, witness).lines, strict=True):
            tags = [tag for number in numbers for tag in _TAG.findall(kernel.text[number])]
            if known := [locations[tag] for tag in tags if tag in locations]:
                spans.append((row.addresses, known[0]))
        return spans


def _locations(ir: str) -> dict[str, SourceLine]:
    nodes = {
        number: {key: text or word for key, text, word in _FIELD.findall(fields)}
        for number, fields in _NODE.findall(ir)
    }
    found = {}
    for number, node in nodes.items():
        file = nodes.get(nodes.get(node.get("scope", ""), {}).get("file", ""))
        if file and (line := int(node.get("line", 0))):
            found[number] = SourceLine(posixpath.join(file["directory"], file["filename"]), line)
    return found
