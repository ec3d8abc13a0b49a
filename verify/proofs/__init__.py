"""Offline proofs of rules, lemmas and predicates."""
