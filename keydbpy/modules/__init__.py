"""Hosts C modules. Their state is the process's, so this package's is too."""
