"""The tier for PAL shaders."""
