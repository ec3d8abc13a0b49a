"""Every lemma that a witness may name."""

from waveproof.specs.lemmas.lemma import Lemma

LEMMAS: dict[str, Lemma] = {}
