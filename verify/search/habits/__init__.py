"""Guesses at the liberties that other compilers take with the IR."""
