"""NumPyro distributions over (rt, response)."""
