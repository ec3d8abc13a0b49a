"""Rules that only make code shorter."""

from waveproof.backend.passes.rewrite.rule import Rule

RULES: tuple[Rule, ...] = ()
