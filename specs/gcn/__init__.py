"""GCN and RDNA: chips, encodings, meanings, hazards and the ABI."""
