"""Everything that judges."""
