"""Looking for a proof: guesses at a witness are handed to the checker until one holds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from waveproof.specs.ir.program import Kernel
from waveproof.specs.lemmas.catalog import LEMMAS
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.witness import KernelWitness, Step
from waveproof.verify.refine.failure import Failure
from waveproof.verify.refine.gcn import check_kernel
from waveproof.verify.refine.gcn.launch import check_descriptor, check_layout
from waveproof.verify.refine.source import Source
from waveproof.verify.refine.unaided.barriers import unreleased_store
from waveproof.verify.refine.unaided.guesses import Guesser, demanded
from waveproof.verify.refine.unaided.layouts import layouts
from waveproof.verify.verdict import Finding, KernelVerdict, Status

# Gives steps that rewrite these terms, once objects are bound to these addresses.
Rewriting = Callable[[Sequence[Term], Mapping[Term, Term]], dict[Term, Step]]

# Where a failure would be the same with any other steps.
_FINAL_RULES = frozenset({"unmodelled", "descriptor", "metadata", "progress"})


def settle_only(terms: Sequence[Term], bindings: Mapping[Term, Term]) -> dict[Term, Step]:
    """The fewest steps: poison is the plain value, and a multiply-add is fused."""
    steps: dict[Term, Step] = {}
    normal, known = dict(bindings), KnownBits()
    fusing = [name for name in LEMMAS if name.startswith("fmuladd.fused")]
    for term in postorder(terms, normal):
        normal[term] = old = T.rebuild(term, [normal[arg] for arg in term.args])
        if old.op == "unless_poison":
            steps[old] = Step(old.args[1])
        for name in fusing if old.op == "fmuladd" else ():
            if (new := LEMMAS[name].apply(old, known)) and new.value == old.value:
                steps[old] = Step(new, name)
        normal[term] = steps[old].new if old in steps else old
    return steps


def search(
    kernel: Kernel, code: CodeObject, rewritings: Sequence[Rewriting], budget: int
) -> KernelVerdict:
    """If no guess holds, the finding is the failure that lies furthest into the code.

    `budget` bounds the prover's work on each guess, in thousands of nodes.
    """
    if broken := unreleased_store(kernel, code):
        return KernelVerdict(Status.REFUTED, findings=(broken,))

    def guide(source: Source) -> Guesser:
        source.prover.allowance = 1000 * budget
        return Guesser(source)

    failures: list[Finding] = []
    for witness in _witnesses(kernel, code, (settle_only, *rewritings)):
        verdict = check_kernel(kernel, code, witness, guide)
        if verdict.status == Status.PROVED:
            return verdict
        failures += verdict.findings
        if verdict.findings[0].rule in _FINAL_RULES:
            break
    # A guess at what a fence stands between is no ground for refuting.
    furthest = max(reversed(failures), key=lambda finding: finding.address or 0)
    return KernelVerdict(Status.UNKNOWN, findings=(replace(furthest, status=Status.UNKNOWN),))


def _witnesses(
    kernel: Kernel, code: CodeObject, rewritings: Sequence[Rewriting]
) -> Iterator[KernelWitness]:
    loaded, terms = code.kernels[kernel.name], list(demanded(kernel))
    for offsets in layouts(kernel, code):
        witness = KernelWitness(layout=offsets)
        try:
            check_descriptor(kernel, loaded)
            bindings = check_layout(kernel, code, loaded, witness).bindings
        except Failure:
            yield witness  # the checker will say what is wrong
            continue
        for rewriting in rewritings:
            yield replace(witness, steps=rewriting(terms, bindings))
