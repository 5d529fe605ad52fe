"""The limit on memory, and eviction."""

from keydbpy.config.setting import INT32_MAX, choice, integer, memory

POLICIES = (
    "volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl",
    "allkeys-lru", "allkeys-lfu", "allkeys-random", "noeviction",
)  # fmt: skip

MAXMEMORY = memory("maxmemory", 0, "The most that the data may take. 0 means no limit.")
MAXMEMORY_POLICY = choice(
    "maxmemory-policy", "noeviction", "Which keys go at the limit. Jobs never do.", POLICIES
)
MAXMEMORY_SAMPLES = integer(
    "maxmemory-samples", 5, "How many keys are looked at for each one evicted.", low=1, high=64
)
LFU_LOG_FACTOR = integer(
    "lfu-log-factor",
    10,
    "The higher, the more uses it takes to raise a key's count.",
    high=INT32_MAX,
)
LFU_DECAY_TIME = integer(
    "lfu-decay-time",
    1,
    "Idle minutes that lower a key's count by one. 0 means never.",
    high=INT32_MAX,
)
