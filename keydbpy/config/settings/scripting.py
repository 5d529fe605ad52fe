"""Scripts and functions."""

from keydbpy.config.setting import integer, memory

BUSY_REPLY_THRESHOLD = integer(
    "busy-reply-threshold",
    5000,
    "Milliseconds that a script may run before other clients get BUSY. 0 means no limit.",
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
    "script-cache-limit", 64 * 2**20, "The total size of the scripts kept for EVALSHA.", low=2**16
)
