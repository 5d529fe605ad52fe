"""Cluster mode: which node serves which hash slots, and the bus on which the nodes agree."""
