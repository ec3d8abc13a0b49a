"""What is tried when a witness is missing, or does not lead to a proof."""

from collections.abc import Mapping, Sequence

from waveproof._targets import Loaded
from waveproof.specs.errors import Error
from waveproof.specs.ir.outline import Outline
from waveproof.specs.ir.program import Kernel
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Step
from waveproof.verify.verdict import Finding, KernelVerdict


def search_proof(kernel: Kernel, code: CodeObject, budget: int) -> KernelVerdict:
    """Our own rewriting is one more guess at what another compiler did. Each step is proved."""
    from waveproof.backend.passes.rewrite import GCN_FEATURES, Rewriter, float_features
    from waveproof.verify.refine.unaided.search import search

    def rewriting(terms: Sequence[Term], bindings: Mapping[Term, Term]) -> dict[Term, Step]:
        rewriter = Rewriter(GCN_FEATURES | float_features(kernel), dict(bindings))
        try:
            rewriter.survey(kernel)
            for term in terms:
                rewriter.normal(term)
        except Error:
            return {}
        return rewriter.steps

    return search(kernel, code, [rewriting], budget)


def find_counterexample(outline: Outline, name: str, loaded: Loaded) -> Finding | None:
    from waveproof.verify.refine.unaided.counterexamples import Hunt
    from waveproof.verify.refine.unaided.determinism import strict_kernel

    kernel = strict_kernel(outline, name)
    return Hunt(kernel, loaded.run, loaded.wave_size(name)).find() if kernel else None
