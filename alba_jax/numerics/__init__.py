"""Arithmetic that knows nothing of the models: normal tails, logs, quadrature, roots, tiles."""
