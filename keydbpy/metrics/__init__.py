"""Prometheus metrics, on an optional port."""
