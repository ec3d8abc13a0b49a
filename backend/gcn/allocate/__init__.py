"""Register allocation and spilling."""
