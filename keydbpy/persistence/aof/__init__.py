"""The append-only file, in Redis 7's layout: a manifest, a base and increments."""
