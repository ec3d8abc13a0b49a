"""Passes over physical registers: branches, dual issue, waits, hazards and hints."""
