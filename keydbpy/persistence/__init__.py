"""Snapshots and the AOF: how the data gets to disk and back."""
