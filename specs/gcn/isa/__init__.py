"""The chips, their features, and their instructions."""
