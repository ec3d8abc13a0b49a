"""What is tried when a kernel is not proved."""

from waveproof._targets import Loaded
from waveproof.specs.llvm.outline import Outline
from waveproof.verify.check.verdict import Finding
from waveproof.verify.refute.counterexamples import Hunt
from waveproof.verify.refute.determinism import strict_kernel
from waveproof.verify.refute.models import Question, models


def counterexample(
    outline: Outline, name: str, loaded: Loaded, questions: list[Question]
) -> Finding | None:
    if (kernel := strict_kernel(outline, name)) is None:
        return None
    return Hunt(kernel, loaded.watch, loaded.wave_size(name)).find(models(questions))
