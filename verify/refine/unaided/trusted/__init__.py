"""What the checker gains for code with no witness. A fault here could prove wrong code."""
