"""The source of each rule that is no row of an instruction set's hazards."""

from waveproof.specs.gcn.isa.chips import ISAS
from waveproof.specs.gcn.timing import citations as C
from waveproof.specs.gcn.timing.citations import Citation

_LDS_ORDER = Citation("the memory model in LLVM's AMDGPUUsage")

CITATIONS = {
    "use-before-wait": C.COUNTERS,
    "overwrite-before-wait": C.COUNTERS,
    "barrier-before-wait": Citation("LLVM's SIInsertWaitcnts: this chip cannot back off a barrier"),
    "lds-before-wait": _LDS_ORDER,
    "lds-past-barrier": _LDS_ORDER,
    "xnack-replay": C.CLAUSES,
    "vgprs-released": C.ENCODING,
    "partial-forwarding": C.RDNA3_HAZARDS,
    "mask-write": C.RDNA3_HAZARDS,
    "sgpr-reread": Citation(
        "AMD's RDNA 4 ISA guide, section 5.7, and LLVM's AMDGPUWaitSGPRHazards"
    ),
    "barrier-halves": Citation("AMD's RDNA 4 ISA guide, section 5.6"),
    "scc-before-barrier": Citation("AMD's RDNA 4 ISA guide, section 5.6.2"),
    "clause-contents": Citation("AMD's RDNA 4 ISA guide, section 5.3"),
    "scratch-released": Citation(
        "AMD's RDNA 4 ISA guide, section 5.4, and LLVM's SIInsertWaitcnts"
    ),
    "vcc-destination": Citation("AMD's RDNA 4 ISA guide, section 7.10"),
    "wave64-overlap": C.disputed(
        "AMD's RDNA 4 ISA guide, section 7.2.3.2, forbids it, as Mesa does; llc does not"
    ),
    "atomic-result": C.llvm_fix(68684),
    "prefetch-address": C.llvm_fix(130050),
    **dict.fromkeys(("mad64-overlap", "trap-ignored", "sixteen-sgprs"), C.ERRATUM),
    **dict.fromkeys(("scratch-offset", "shift64-distance"), C.ERRATUM),
    "conversion-overlap": C.llvm_fix(188809),
    "scalar-offset": Citation(f"AMD's CDNA 2 ISA guide, section 8.2, and {C.llvm_fix(89165).text}"),
    **dict.fromkeys(("undecodable", "leaves-code", "splits-instruction"), C.ENCODING),
    "constant-bus": C.ENCODING,
    **dict.fromkeys(("vgpr-count", "agpr-count", "sgpr-count", "group-size"), C.ABI),
    **dict.fromkeys(("lds-size", "scratch-size", "memory-ordered", "metadata"), C.ABI),
}

# The cases in which one of those rules is disputed: the rule, the case, and why.
DOUBTS = {
    "beside-scalar-load": (
        "use-before-wait",
        "a count above zero is relied on while an access of another kind is pending",
        C.caution("by AMD's guide, section 4.4, accesses of one kind finish in order"),
    ),
    "full-counter": (
        "use-before-wait",
        "more accesses have followed than the counter can hold",
        C.caution("a full counter stalls CDNA 3, by rocm-systems issue 11202"),
    ),
    "lds-over-lds": (
        "overwrite-before-wait",
        "one read of LDS overwrites the result of another",
        C.caution("by AMD's guide, section 4.4, they finish in order"),
    ),
    "load-over-flat": (
        "overwrite-before-wait",
        "a vector load overwrites the result of a flat access, whose way through LDS was awaited",
        C.disputed("a flat access may end out of order; llc takes its way through memory not to"),
    ),
    "busy-unit": (
        "matrix-result",
        "the matrix instructions between take enough passes",
        C.disputed("AMD's guide counts each as one; AMD's aiter kernels count their passes"),
    ),
    "matrix-between": (
        "matrix-addend",
        "a matrix instruction between has replaced it",
        C.disputed("AMD's guide makes no exception; llc counts only from the later one"),
    ),
    "salu-between": (
        "valu-sgpr-valu",
        "a SALU instruction between has read and replaced it",
        C.caution("that is no longer the VALU's result, and AMD's aiter kernels do not wait"),
    ),
    "one-operand": (
        "partial-forwarding",
        "both results are parts of its only operand in VGPRs",
        C.disputed("Mesa's README-ISA.md; LLVM's GCNHazardRecognizer wants two operands"),
    ),
    "much-between": (
        "sgpr-reread",
        "ten SALU instructions lie between, a flat, global or scratch access, or a read of a ttmp",
        C.caution(
            f"the first was enough for {C.llvm_fix(100067).text}, as the second is for Mesa"
            " and the third for llc"
        ),
    ),
    "conditional-difference": (
        "atomic-result",
        "the atomic is `cond_sub`",
        C.disputed("AMD's RDNA 4 ISA guide, chapter 11, has only the form with one; llc has both"),
    ),
    "sgpr-granule": (
        "sgpr-count",
        "the SGPR lies within the granule of 16",
        C.caution("by AMDGPUUsage, gfx9 allocates SGPRs by sixteens"),
    ),
    "past-accum-offset": (
        "vgpr-count",
        "the VGPR lies past `accum_offset`, but within the allocation",
        C.caution("AMD's aiter kernels use such VGPRs"),
    ),
    "dynamic-lds": (
        "lds-size",
        "there is no IR to show whether the launch adds LDS",
        C.disputed("LLVM's AMDGPUUsage, by which a launch may add any amount"),
    ),
}

# The check cannot go on past these, so to allow one would prove code that was never looked at.
ENDS_THE_CHECK = ("undecodable", "leaves-code", "indirect-jump", "relocation", "unmodelled")


def rule_names() -> set[str]:
    return {*CITATIONS, *(pair.name for isa in ISAS for pair in isa.hazards)}
