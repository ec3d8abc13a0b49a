"""LLVM IR: its reader, and its meaning as terms."""
