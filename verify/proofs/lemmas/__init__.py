"""Proofs and tests of the lemmas that are too much for one query."""
