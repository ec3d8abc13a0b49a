"""Identities and named expansions that the checker may use."""
