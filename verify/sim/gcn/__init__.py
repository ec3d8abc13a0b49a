"""The GCN and RDNA simulator. It runs the waves of a batch of work-groups side by side."""
