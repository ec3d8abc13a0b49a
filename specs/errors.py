"""The errors that reach users."""


class Error(Exception):
    """Input that waveproof refuses. The message is complete and meant for the user."""


class Unsupported(Error):
    """Valid input that lies outside what waveproof compiles or models."""
