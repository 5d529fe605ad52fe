"""Streams: entries in order of id, and the groups that consume them."""
