"""Where each rule of the legality check comes from, and whether that is enough to refute.

A rule is firm if AMD's guide, a measurement or AMD's workaround for an erratum supports it. It is
disputed if it is only LLVM's caution, or if the kernels that AMD ships break it throughout. The
compiler obeys both kinds. AMD's guides were read in public transcriptions, not in AMD's own files.
"""

from typing import NamedTuple


class Citation(NamedTuple):
    text: str
    is_firm: bool = True


def disputed(text: str) -> Citation:
    return Citation(text, is_firm=False)


# The guide to Vega was not read. LLVM gives gfx900 the rows of the guide to CDNA 2.
WAIT_STATES = Citation("AMD's CDNA 2 and CDNA 3 ISA guides, section 4.5")
CDNA3_WAIT_STATES = Citation("AMD's CDNA 3 ISA guide, section 4.5")
CDNA4_WAIT_STATES = Citation("AMD's CDNA 4 ISA guide, section 4.5")
CDNA2_MATRICES = Citation("AMD's CDNA 2 ISA guide, section 7.2")
CDNA3_MATRICES = Citation("AMD's CDNA 3 ISA guide, section 7.5")
CDNA4_MATRICES = Citation("AMD's CDNA 4 ISA guide, section 7.6")
COUNTERS = Citation("AMD's CDNA 2 and CDNA 3 ISA guides, section 4.4")
CLAUSES = Citation("AMD's CDNA 2 ISA guide, section 8.2, and LLVM's GCNHazardRecognizer")
RDNA3_HAZARDS = Citation("LLVM's GCNHazardRecognizer, and Mesa's README-ISA.md")
ERRATUM = Citation("LLVM's workaround for a fault of the chip")
ABI = Citation("LLVM's AMDGPUUsage")
ENCODING = Citation("the instruction set, as llvm-mc has it")


def llvm_fix(number: int) -> Citation:
    return Citation(f"llvm-project pull request {number}")


def caution(counter_evidence: str) -> Citation:
    return disputed(f"LLVM's caution; {counter_evidence}")


NOT_IN_GUIDE = caution("AMD's guide has no such row")
SHIPPED_WITHOUT = caution("AMD's guide has no such row, and AMD's aiter kernels do not wait")
