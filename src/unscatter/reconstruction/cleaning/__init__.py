"""Removal of outliers and of line offsets from the data, before any method runs."""
