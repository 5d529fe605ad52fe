"""Seeing into a running server, and steering its clients."""
