"""Primaries and replicas, speaking PSYNC2. Only `wiring` and `sockets` touch threads or I/O."""
