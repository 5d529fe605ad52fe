"""Settings: each is declared once, and flags, files, CONFIG and the docs derive from that."""
