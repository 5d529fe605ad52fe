"""`MIGRATE`: sends keys to another server, and holds up only those who need them."""
