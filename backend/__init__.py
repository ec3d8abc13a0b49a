"""The compiler and the assembler. Never trusted."""
