"""Commands that describe the server."""
