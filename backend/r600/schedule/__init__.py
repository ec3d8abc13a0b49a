"""From operations to ALU groups and clauses."""
