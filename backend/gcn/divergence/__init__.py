"""What lanes share, which unit computes each value, and how the wave walks the blocks."""
