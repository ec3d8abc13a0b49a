"""How a launch meets the code, under HSA and under PAL."""
