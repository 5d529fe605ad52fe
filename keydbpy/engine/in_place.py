"""Reaches a stored string without copying it, to read it or to edit it in place."""

from keydbpy.config.settings.network import PROTO_MAX_BULK_LEN
from keydbpy.datatypes.bitmaps import Bits
from keydbpy.engine.call import Call
from keydbpy.protocol.replies import WRONG_TYPE, CommandError


def stored_string(call: Call, key: bytes) -> Bits | None:
    value = call.get(key)
    if value is None or isinstance(value, (bytes, bytearray)):
        return value
    raise CommandError(WRONG_TYPE)


def editable(call: Call, key: bytes, found: Bits | None, length: int = 0) -> bytearray:
    """What `stored_string` found, as a stored `bytearray` of at least `length` bytes."""
    data = found if isinstance(found, bytearray) else bytearray(found or b"")
    if len(data) < length:
        data.extend(bytes(length - len(data)))
    if data is not found:
        call.put(key, data, keep_deadline=True)
    return data


def fits(call: Call, length: int) -> bool:
    """Whether a string may be this long."""
    return call.client.replaying or length <= call.config[PROTO_MAX_BULK_LEN]


def check_fits(call: Call, length: int) -> None:
    if not fits(call, length):
        raise CommandError("ERR string exceeds maximum allowed size (proto-max-bulk-len)")
