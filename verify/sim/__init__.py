"""The machine simulators and the IR interpreter."""
