"""Selection of loads, stores, atomics, fences and barriers."""
