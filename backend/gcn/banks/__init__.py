"""Register banks: the table of mappings and repairs, and the pass that chooses among them."""
