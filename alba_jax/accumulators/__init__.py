"""Finishing-time laws of single accumulators."""
