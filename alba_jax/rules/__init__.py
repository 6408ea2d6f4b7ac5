"""Finishing times made of finishing times, and the decisions that end a trial."""
