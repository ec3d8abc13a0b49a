"""One record for each instruction set. A later one names each part that it keeps of its parent."""
