"""Instructions as bytes and as text."""
