"""Maximum likelihood: from a model and its trials, by way of searches, to a table."""
