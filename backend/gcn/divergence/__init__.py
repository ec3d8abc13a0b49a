"""What lanes share, and how the wave walks the blocks."""
