"""Training presets, datasets and data generation; none of it needs torch."""
