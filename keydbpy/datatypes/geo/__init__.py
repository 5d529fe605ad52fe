"""Places on Earth, kept as the scores of a sorted set."""
