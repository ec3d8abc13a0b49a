"""From one parsed function to a `Kernel`."""
