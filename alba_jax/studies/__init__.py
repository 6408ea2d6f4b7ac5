"""Whether parameters can be recovered, and models told apart, by simulation."""
