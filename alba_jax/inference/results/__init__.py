"""Results as labelled trees of arrays, and as files."""
