"""What the instructions of the vector ALU compute."""
