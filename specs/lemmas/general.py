"""The lemmas that a witness may name on any chip.

One that builds float operations comes once for each float mode, with the mode's suffix.
"""

from dataclasses import replace

from waveproof.specs.lemmas import (
    conversions,
    division,
    float_division,
    float_functions,
    float_identities,
    multiplication,
)
from waveproof.specs.lemmas.floats import MODES
from waveproof.specs.lemmas.lemma import Lemma

STATED: tuple[Lemma, ...] = (
    *multiplication.LEMMAS,
    *division.LEMMAS,
    *conversions.LEMMAS,
    *float_identities.LEMMAS,
    *float_division.LEMMAS,
    *float_division.LLVM_LEMMAS,
    *float_functions.LEMMAS,
    *float_functions.LLVM_LEMMAS,
)


def variants(lemma: Lemma) -> list[Lemma]:
    if not lemma.needs_mode:
        return [lemma]
    return [replace(lemma, name=lemma.name + mode.suffix, mode=mode) for mode in MODES]


LEMMAS: dict[str, Lemma] = {each.name: each for lemma in STATED for each in variants(lemma)}
