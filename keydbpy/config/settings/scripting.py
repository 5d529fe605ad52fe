"""Scripts and functions."""

from keydbpy.config.setting import choice, integer, memory

BUSY_REPLY_THRESHOLD = integer(
    "busy-reply-threshold",
    5000,
    "Milliseconds that a script may run before clients that need what it holds get BUSY. "
    "0 means no limit.",
    aliases=("lua-time-limit",),
)
LUA_MEMORY_LIMIT = memory(
    "lua-memory-limit",
    512 * 2**20,
    "The memory that one Lua state may use.",
    low=8 * 2**20,
    high=2**40,
)
SCRIPT_CACHE_LIMIT = memory(
    "script-cache-limit",
    64 * 2**20,
    "The total size of the scripts kept for EVALSHA, and of those that each worker keeps compiled.",
    low=2**16,
)
SCRIPT_KEYS = choice(
    "script-keys",
    "any",
    "Which keys a script may touch. With `declared`, only those in KEYS: all scripts then run side "
    "by side, and any other key is an error.",
    ("any", "declared"),
)
