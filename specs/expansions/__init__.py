"""Changes to a kernel's blocks that a witness may ask for by name."""
