"""Text that a person wrote, however an editor has saved it."""

import webencodings

from keydbpy.protocol.replies import to_bytes


def as_utf8(saved: bytes) -> bytes:
    """With no byte order mark. Bytes that are not UTF-8 stay, as in a password or a Lua string.

    Raises `UnicodeError`, which is a `ValueError`, for UTF-16 that is damaged.
    """
    text, _ = webencodings.decode(saved, webencodings.UTF8, "surrogateescape")
    return to_bytes(text)
