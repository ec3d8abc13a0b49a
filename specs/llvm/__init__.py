"""Reading LLVM IR: parsing, and the table of its keywords and attributes."""
