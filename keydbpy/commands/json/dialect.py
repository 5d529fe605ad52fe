"""`json.dialect`, which says whether to follow valkey-json or RedisJSON where they disagree.

A write that the two would carry out differently is journaled in a form on which they agree, so
our own records replay alike under either. The writes of a Redis or Valkey primary come as their
clients sent them, so a replay heeds the setting too.
"""

from keydbpy.config.settings.json import JSON_DIALECT
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine.call import Call
from keydbpy.protocol.numbers import format_integer


def is_redis(call: Call) -> bool:
    return call.config[JSON_DIALECT] == "redis"


def is_redis_resp3(call: Call) -> bool:
    """Only RedisJSON has replies of its own for RESP3."""
    return call.client.protocol == 3 and is_redis(call)


def record_document(call: Call, key: bytes, text: bytes) -> None:
    call.record([b"JSON.SET", key, b"$", text])
    if call.deadline(key) != NO_DEADLINE:
        record_deadline(call, key)


def record_deadline(call: Call, key: bytes) -> None:
    """After a record that sets the root, which ends a deadline in only one dialect."""
    when = call.deadline(key)
    if when == NO_DEADLINE:
        call.record([b"PERSIST", key])
    else:
        call.record([b"PEXPIREAT", key, format_integer(when)])
