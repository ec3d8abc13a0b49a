"""Values that are passed in registers."""
