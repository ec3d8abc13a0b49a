"""An AMD GPU compiler backend that proves each compile."""
