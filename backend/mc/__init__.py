"""Machine code into objects: the assembler, the object writers and the linker."""
