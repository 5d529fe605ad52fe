"""Users, their passwords and their rights, as in Redis 7's ACLs."""
