"""Keys and their values and deadlines, by stripe and database. Callers hold the locks."""
