"""Where the server listens, and what one client may cost."""

from keydbpy.config.setting import integer, memory, text

PORT = integer("port", 6379, "The TCP port. 0 means none.", 0, 65535, mutable=False)
BIND = text(
    "bind",
    "127.0.0.1 -::1",
    "Addresses to listen on. One with a leading `-` may be unavailable.",
    mutable=False,
    many_words=True,
)
PROTO_MAX_BULK_LEN = memory(
    "proto-max-bulk-len", 512 * 2**20, "The largest argument or string.", low=2**20
)
CLIENT_QUERY_BUFFER_LIMIT = memory(
    "client-query-buffer-limit", 2**30, "The most unserved input of one client.", low=2**20
)
