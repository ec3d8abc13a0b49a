"""What import-linter does not hold: no module is in a cycle, and no folder is crowded."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

from support import ROOT

FILES = [
    *(path for top in ("specs", "backend", "verify") for path in (ROOT / top).rglob("*.py")),
    *(ROOT / "waveproof").glob("*.py"),
    *(ROOT / "waveproof").glob("_*/*.py"),
    *(path for host in ("triton", "tinygrad") for path in (ROOT / "waveproof" / host).glob("*.py")),
]


def module_of(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(("waveproof", *(p for p in parts if p not in ("waveproof", "__init__"))))


def imports_of(path, modules):
    """Those inside functions and for type checkers too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            whole = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in modules else node.module for name in whole)


def test_no_import_cycle():
    modules = {module_of(path): path for path in FILES}
    graph = {name: set(imports_of(path, modules)) for name, path in modules.items()}
    assert len(list(TopologicalSorter(graph).static_order())) > len(FILES) > 300


def test_no_folder_is_crowded():
    counts = Counter(path.parent for path in FILES if path.name != "__init__.py")
    assert {folder: count for folder, count in counts.items() if count > 15} == {}
