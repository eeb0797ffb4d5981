"""Neural networks, their file format and their optimiser."""
