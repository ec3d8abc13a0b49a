"""Writes the manual's tables that come from the code. Run `python tools/generate_docs.py`.

A table stands between `<!-- generated: NAME -->` and `<!-- end: NAME -->`.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from waveproof.specs import assumptions
from waveproof.specs.gcn.isa.chips import CHIPS, ISAS
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.citations import Citation
from waveproof.specs.gcn.timing.hazard_rows import FIXES, Pair
from waveproof.verify.check.legality import rules

DOCS = Path(__file__).parent.parent / "docs"

# The hazards that are no pair of instructions: rule, feature, condition, sequence and fix.
OTHER_HAZARDS = (
    (
        "xnack-replay",
        Feature.XNACK,
        "unless `xnack-`",
        "A run of memory instructions overwrites one of its sources, or a store joins its loads",
        "Break the run",
    ),
    (
        "vgprs-released",
        Feature.VGPR_RELEASE,
        "",
        "A VGPR is used after the message that frees the VGPRs",
        "Send the message last",
    ),
    (
        "scratch-released",
        Feature.VGPR_RELEASE,
        "",
        "That message, which frees the scratch memory too, comes while a store to it is pending",
        "Wait, or send no message",
    ),
    (
        "clause-contents",
        Feature.UNMIXED_CLAUSES,
        "",
        "An `s_clause` covers instructions of two types, or one that no clause may have",
        "A shorter clause",
    ),
    (
        "mad64-overlap",
        Feature.MAD64_OVERLAP_BUG,
        "",
        "The destination of `v_mad_u64_u32` or `v_mad_i64_i32` overlaps a source",
        "Another destination",
    ),
    (
        "wave64-overlap",
        Feature.WAVE32,
        "in wave64",
        "A VALU instruction writes a mask whose low word it reads as a number",
        "Another destination",
    ),
    (
        "conversion-overlap",
        Feature.SCALED_CONVERSIONS,
        "",
        "The destination of a conversion that takes several passes overlaps a source",
        "Another destination",
    ),
    (
        "shift64-distance",
        Feature.LAST_SHIFT_DISTANCE_BUG,
        "",
        "A shift of 64 bits has its distance in the last VGPR, and that ends a block of eight",
        "Another register, or more VGPRs",
    ),
    (
        "partial-forwarding",
        Feature.WAVE64_FORWARDING_BUG,
        "in wave64",
        "A VALU instruction reads VGPRs written just before and just after a SALU wrote exec",
        "`va_vdst(0)`",
    ),
    (
        "mask-write",
        Feature.WAVE64_FORWARDING_BUG,
        "in wave64",
        "An SGPR is read as a lane mask, written, and read again",
        "`sa_sdst(0)`, `va_sdst(0)` or `va_vcc(0)`",
    ),
    (
        "sgpr-reread",
        Feature.SCALAR_REREAD_BUG,
        "",
        "A VALU instruction reads an SGPR, and one of that pair is then written and read",
        "`sa_sdst(0)`, `va_sdst(0)` or `va_vcc(0)`",
    ),
)
DEPCTR_NAMES = {F.VA_VDST: "`va_vdst(0)`", F.VM_VSRC: "`vm_vsrc(0)`"}


def markdown_table(heading: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    heading = list(heading)
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows))


def fix_of(pairs: list[Pair]) -> str:
    """One rule has several rows where its distance depends on the first instruction."""
    (kind,) = {pair.fix for pair in pairs}
    if kind != F.ANY:
        text = (FIXES | DEPCTR_NAMES)[kind]
        return text[0].upper() + text[1:]
    least, *_, most = sorted(2 * [pair.limits[0].distance for pair in pairs])
    count = str(most) if least == most else f"{least} to {most}"
    return f"{count} wait state{'s' * (most > 1)}"


def sentence(text: str) -> str:
    text = re.sub(r"(?<!`)\b[sv]_\w+", r"`\g<0>`", text)
    return text if text.startswith(("m0", "vccz", "llvm")) else text[0].upper() + text[1:]


def grounds(citation: Citation) -> tuple[str, str]:
    return "firm" if citation.is_firm else "disputed", sentence(citation.text)


def hazard_rows() -> Iterator[tuple[str, ...]]:
    """The first chip with a table of hazards stands for all that have it."""
    tables = dict.fromkeys(isa.hazards for isa in ISAS)
    chips = [next(c for c in CHIPS.values() if c.isa.hazards == table) for table in tables]
    having: dict[tuple[str, str, str, Citation], list[str]] = {}
    for chip in chips:
        alike: dict[tuple[str, str, Citation], list[Pair]] = {}
        for pair in chip.isa.hazards:
            alike.setdefault((pair.name, pair.cause, pair.citation), []).append(pair)
        for (name, cause, citation), pairs in alike.items():
            having.setdefault((name, cause, fix_of(pairs), citation), []).append(chip.name)
    for (name, cause, fix, citation), names in having.items():
        yield f"`{name}`", ", ".join(names), sentence(cause), fix, *grounds(citation)
    for name, feature, condition, sequence, fix in OTHER_HAZARDS:
        having_it = ", ".join(chip.name for chip in chips if chip.has(feature))
        where = f"{having_it} {condition}".strip()
        yield f"`{name}`", where, sequence, fix, *grounds(rules.CITATIONS[name])


def hazard_table() -> str:
    heading = "Rule", "Chips", "Sequence", "Fix", "Standing", "Source"
    return markdown_table(heading, hazard_rows())


def doubt_table() -> str:
    pairs = (pair for isa in ISAS for pair in isa.hazards)
    cases = {(pair.name, each.case, each.citation) for pair in pairs for each in pair.doubts}
    rows = (
        (f"`{rule}`", sentence(case), sentence(citation.text))
        for rule, case, citation in sorted({*cases, *rules.DOUBTS.values()})
    )
    return markdown_table(("Rule", "Is disputed where", "Why"), rows)


def assumption_table() -> str:
    rows = assumptions.table().values()
    cells = (
        (row["when"], re.sub(r"{(\w+)}", r"*\1*", row["text"].replace("**", "^"))) for row in rows
    )
    return markdown_table(("When", "The verdict lists"), cells)


TABLES: dict[str, dict[str, Callable[[], str]]] = {
    "legality.md": {"hazards": hazard_table, "doubts": doubt_table},
    "proof.md": {"assumptions": assumption_table},
}


def updated(page: str) -> str:
    """The text of a page, with each of its tables written afresh."""
    text = (DOCS / page).read_text()
    for name, render in TABLES[page].items():
        start, end = f"<!-- generated: {name} -->\n", f"<!-- end: {name} -->\n"
        before, _, rest = text.partition(start)
        if end not in rest:
            raise SystemExit(f"{page} lacks the markers of the table '{name}'")
        text = f"{before}{start}\n{render()}\n{end}{rest.partition(end)[2]}"
    return text


def main() -> None:
    for page in TABLES:
        (DOCS / page).write_text(updated(page))


if __name__ == "__main__":
    main()
