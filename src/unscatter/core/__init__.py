"""Geometry and values: what every method shares."""
