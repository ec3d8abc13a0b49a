"""R600 code as bytes, as text, and in an object."""
