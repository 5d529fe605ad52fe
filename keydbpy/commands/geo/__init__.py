"""Commands on places, which are members of a sorted set."""
