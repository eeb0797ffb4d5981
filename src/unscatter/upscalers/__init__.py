"""Super-resolution of complete images."""
