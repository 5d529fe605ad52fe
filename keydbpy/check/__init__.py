"""`keydbpy-check`: verifies and repairs a server's files while it is not running."""
