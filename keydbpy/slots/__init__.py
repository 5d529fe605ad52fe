"""A cluster node's data by hash slot: who serves a request, and how keys and jobs move."""
