"""From samples to a continuous image."""
