"""Takes tasks from a server and does them. It reaches the server only as a client."""
