"""Code generation for GCN and RDNA."""
