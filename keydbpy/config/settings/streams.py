"""The size of a stream's blocks, which is the step that `MAXLEN ~` trims by, and its memory of
messages."""

from keydbpy.config.setting import integer, memory

STREAM_NODE_MAX_ENTRIES = integer(
    "stream-node-max-entries", 100, "The most entries in one block of a stream. 0 means no limit."
)
STREAM_NODE_MAX_BYTES = memory(
    "stream-node-max-bytes",
    4096,
    "About the most bytes in one block of a stream. 0 means no limit.",
)
STREAM_IDMP_DURATION = integer(
    "stream-idmp-duration",
    100,
    "Seconds for which `XADD IDMP` remembers a message, unless `XCFGSET` says otherwise.",
    low=1,
    high=86_400,
)
STREAM_IDMP_MAXSIZE = integer(
    "stream-idmp-maxsize",
    100,
    "How many messages of a producer `XADD IDMP` remembers, unless `XCFGSET` says otherwise.",
    low=1,
    high=10_000,
)
