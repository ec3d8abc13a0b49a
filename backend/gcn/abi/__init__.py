"""How a kernel or a shader meets its launch."""
