"""What the chips do not interlock: counters, hazards and the memory model."""
