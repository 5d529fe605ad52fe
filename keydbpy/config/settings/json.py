"""The dialect of the JSON commands, and the limits on documents."""

from keydbpy.config.setting import choice, integer, memory

# No setting allows more, because code recurses as deep as a document.
DEEPEST = 200

JSON_DIALECT = choice(
    "json.dialect",
    "valkey",
    "Whether JSON commands follow valkey-json or RedisJSON where the two disagree.",
    ("valkey", "redis"),
)
JSON_MAX_DOCUMENT_SIZE = memory(
    "json.max-document-size",
    0,
    "The size past which a JSON document may not grow. 0 means 512 MB, which is also the most.",
)
JSON_MAX_PATH_LIMIT = integer(
    "json.max-path-limit",
    128,
    f"How deep arrays and objects may nest in a JSON document, up to {DEEPEST}.",
    high=DEEPEST,
)
