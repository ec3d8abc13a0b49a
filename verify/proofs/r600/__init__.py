"""Proofs of the R600 compiler's rules."""
