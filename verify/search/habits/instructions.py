"""The instructions of a kernel, from which its compiler's habits are guessed."""

from waveproof.specs.gcn.timing.footprint import Footprint
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.verify.check.legality.paths import follow
from waveproof.verify.check.legality.report import Report


def uses_of(image: CodeObject, loaded: LoadedKernel) -> list[Footprint]:
    """The instructions that a kernel can reach."""
    return list(follow(image, loaded, Report("", loaded.target, {})).code.values())
