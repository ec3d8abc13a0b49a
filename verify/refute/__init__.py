"""Evidence that code is wrong: counterexamples, and the instruction to blame."""
