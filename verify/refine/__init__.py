"""Machine code against IR."""
