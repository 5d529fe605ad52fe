"""CLUSTER."""
