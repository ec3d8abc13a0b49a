"""The tier for code that has no witness."""
