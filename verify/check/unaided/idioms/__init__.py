"""Sequences that LLVM emits and that are understood only as a whole."""
