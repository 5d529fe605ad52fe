"""Keys and their values and deadlines, by shard and database. Callers hold the locks."""
