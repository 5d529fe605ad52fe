"""The threads of a running server, and how features reach them."""
