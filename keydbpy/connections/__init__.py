"""Sockets: listening, reading requests and writing replies."""
