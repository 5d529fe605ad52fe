"""The scheduler: when jobs are due, and running each slot exactly once."""
