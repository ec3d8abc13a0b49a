"""Judging code that comes without a witness. Nothing in this package is trusted for a proof."""
