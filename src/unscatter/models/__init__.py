"""Model configuration, inputs and shipped weights."""
