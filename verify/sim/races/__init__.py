"""Finds the data races of one launch, whatever order its waves took.

An access lasts from its issue until a wait shows that it is done. Two accesses to one byte, of
which one writes, race unless one is done before the other is issued: in one wave, by a barrier, or
by a chain of atomics. The launch only keeps a log, and all pairs are sought afterwards.
"""
