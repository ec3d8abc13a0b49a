"""Triton's cache on disk, which has NAME.llir and NAME.json beside each NAME.hsaco."""

import json
from pathlib import Path

from waveproof._inputs import read_file, read_text
from waveproof.triton._ir import as_compiled


def ir_beside(object_path: Path) -> str | None:
    """With no word from Triton on fusion, the IR permits only what it says."""
    path = object_path.with_suffix(".llir")
    if not path.is_file():
        return None
    try:
        fuses = json.loads(path.with_suffix(".json").read_text())["enable_fp_fusion"] is True
    except (OSError, ValueError, LookupError, TypeError):
        fuses = False
    return as_compiled(read_text(read_file(path), str(path), "IR"), fuses)
