"""What only shaders have: arguments and results in registers, and effects."""
