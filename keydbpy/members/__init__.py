"""Deadlines on single members of sets, hashes and sorted sets."""
