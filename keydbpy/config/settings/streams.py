"""The size of a stream's blocks, which is the step that `MAXLEN ~` trims by."""

from keydbpy.config.setting import integer, memory

STREAM_NODE_MAX_ENTRIES = integer(
    "stream-node-max-entries", 100, "The most entries in one block of a stream. 0 means no limit."
)
STREAM_NODE_MAX_BYTES = memory(
    "stream-node-max-bytes",
    4096,
    "About the most bytes in one block of a stream. 0 means no limit.",
)
