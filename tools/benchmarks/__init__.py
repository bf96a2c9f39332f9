"""Benchmarks: `PYTHONPATH=tools python -m benchmarks`."""
