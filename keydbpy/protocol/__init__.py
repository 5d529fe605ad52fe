"""RESP: requests in, replies out. No I/O happens here."""
