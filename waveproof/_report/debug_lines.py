"""Lines of source for instructions of IR. For display only.

The reader drops debug information, so a location is given to it as a kind of metadata, a **tag**.
"""

import posixpath
import re

from waveproof.specs.objects.source_lines import SourceLine

TAG = re.compile(r"!line\.(\d+)")
_NODE = re.compile(r"^!(\d+) = (?:distinct )?!DI\w+\((.*)\)$", re.M)
_FIELD = re.compile(r'(\w+): (?:"([^"]*)"|!?(\w+))')
_ATTACHED = re.compile(r"^(  .*), !dbg !(\d+)", re.M)


def tagged(ir: str) -> str:
    return _ATTACHED.sub(r"\1, !line.\2 !{}", ir)


def locations(ir: str) -> dict[str, SourceLine]:
    """By tag."""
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
