"""The default network: scatter-adds and convolutions only."""
