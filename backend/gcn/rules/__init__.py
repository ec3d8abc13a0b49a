"""The selection rules. The selector runs these tables, and `waveproof prove` reads them."""
