"""`maxmemory`: what the data takes, and what goes when that is too much."""
