"""The short form of the report, for a terminal."""

from collections.abc import Mapping

from waveproof._driver import load
from waveproof._report.view import Figures

CAPTIONS = {
    "vgprs": "VGPRs",
    "sgprs": "SGPRs",
    "gprs": "GPRs",
    "lds": "LDS bytes",
    "scratch": "scratch bytes",
    "waves": "waves/SIMD",
}


def measure(binary: bytes) -> dict[str, Figures]:
    loaded = load(binary, None)
    return {name: loaded.view(name).figures for name in loaded.kernels}


def captioned(figures: Figures) -> dict[str, str]:
    shown = {key: str(value) for key, value in figures.values.items()}
    if figures.occupancy_limit:
        shown["waves"] += f" (by {figures.occupancy_limit})"
    return {CAPTIONS.get(key, key): text for key, text in shown.items()}


def figures_table(kernels: Mapping[str, Figures]) -> str:
    rows = [{"kernel": name} | captioned(figures) for name, figures in kernels.items()]
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in table
    )
