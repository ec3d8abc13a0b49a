"""Guesses at a witness. Nothing here is trusted."""
