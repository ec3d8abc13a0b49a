"""All that can say `proved`, and nothing else."""
