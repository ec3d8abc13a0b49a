"""The `Kernel` form, and the meaning of the IR's operations and intrinsics as terms."""
