"""ELF code objects, kernel descriptors and metadata."""
