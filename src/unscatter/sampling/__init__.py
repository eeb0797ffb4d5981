"""Resampling, sampling patterns and validation splits."""
