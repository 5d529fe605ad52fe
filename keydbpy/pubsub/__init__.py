"""Channels, their subscribers, and keyspace notifications."""
