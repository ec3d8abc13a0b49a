"""The compiler's output: listings and the witness."""
