"""Liberties that other compilers take with the IR. Only a proof with no witness reads these."""
