"""A multithreaded, sharded, Redis-compatible server with a scheduler inside."""

__version__ = "0.1.0"
# The version whose commands and replies this server has. Clients choose features by it.
REDIS_VERSION = "7.2.4"
