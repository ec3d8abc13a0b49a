"""What the proof asks of memory instructions, and of the memory that an object provides."""
