"""Evergreen and Cayman: encodings, meaning, the rules of ALU groups and the compute ABI."""
