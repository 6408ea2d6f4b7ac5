"""Models as formulas, and their binding to trials as arrays."""
