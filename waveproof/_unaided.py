"""What is tried when a witness is missing, or does not lead to a proof."""

from waveproof._targets import Loaded
from waveproof.specs.llvm.outline import Outline
from waveproof.verify.check.unaided.promises import with_promises
from waveproof.verify.check.verdict import Finding, KernelVerdict
from waveproof.verify.refute.models import Question, models
from waveproof.verify.search.limits import Limits


class Inquiry:
    """About one kernel. Where the search for a proof got stuck guides the hunt that may follow."""

    def __init__(self, outline: Outline, name: str, loaded: Loaded) -> None:
        self._outline, self._name, self._loaded = outline, name, loaded
        self._questions: list[Question] = []

    def proof(self, limits: Limits) -> KernelVerdict:
        kernel = with_promises(self._outline, self._name)
        return self._loaded.search(kernel, limits, self._questions)

    def counterexample(self) -> Finding | None:
        from waveproof.verify.refute.counterexamples import Hunt
        from waveproof.verify.refute.determinism import strict_kernel

        if (kernel := strict_kernel(self._outline, self._name)) is None:
            return None
        hunt = Hunt(kernel, self._loaded.watch, self._loaded.wave_size(self._name))
        return hunt.find(models(self._questions))
