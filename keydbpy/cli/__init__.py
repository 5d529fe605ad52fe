"""The `keydbpy` command. It reaches a server only as a client."""
