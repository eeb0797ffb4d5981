"""The training data, forward pass and validation of each network."""
