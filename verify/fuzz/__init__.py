"""Random programs through the whole pipeline."""
