"""Benchmarks beside textbook JAX and rtdists. Run `python -m bench`."""
