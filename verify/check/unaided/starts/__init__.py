"""How code with no witness is entered and left: as a kernel, as a shader or as a function."""
