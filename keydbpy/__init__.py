"""A multithreaded, sharded, Redis-compatible server with a scheduler inside."""

__version__ = "0.1.0"
