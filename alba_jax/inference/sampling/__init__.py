"""Hierarchical posteriors: the samplers, their warm-up and their diagnostics."""
