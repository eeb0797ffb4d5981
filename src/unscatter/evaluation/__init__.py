"""Benchmarks, scan simulation and the demo."""
