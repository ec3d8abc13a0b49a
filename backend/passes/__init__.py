"""Passes that know no target."""
