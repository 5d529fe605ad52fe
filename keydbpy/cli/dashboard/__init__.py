"""`keydbpy dashboard`: the jobs of a server, as web pages."""
