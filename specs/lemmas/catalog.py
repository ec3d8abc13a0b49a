"""Every lemma: the general ones, and those that only the R600 tier trusts."""

from waveproof.specs.lemmas import general, r600

STATED = (*general.STATED, *r600.LEMMAS)
LEMMAS = {each.name: each for lemma in STATED for each in general.variants(lemma)}
