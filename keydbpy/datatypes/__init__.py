"""The values that keys hold. They know nothing of commands, locks or files."""
