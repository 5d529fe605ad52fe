"""HyperLogLog counters, kept in strings with the same bytes as Redis gives them."""
