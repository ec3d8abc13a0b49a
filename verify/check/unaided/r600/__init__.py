"""The proof of R600 code that has no witness."""
