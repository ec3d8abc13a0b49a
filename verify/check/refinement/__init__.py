"""The parts of a refinement proof that no chip is in."""
