"""Reaches a stored string without copying it, to read it or to edit it in place."""

from typing import Final

from keydbpy.config.settings.network import PROTO_MAX_BULK_LEN
from keydbpy.datatypes.bitmaps import Bits
from keydbpy.engine.call import Call
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import WRONG_TYPE, CommandError

_BAD_OFFSET: Final = "ERR bit offset is not an integer or out of range"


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
    return call.client.replaying or length <= call.engine.config[PROTO_MAX_BULK_LEN]


def bit_offset(call: Call, text: bytes, field_width: int = 0) -> int:
    """With a `field_width`, `#n` is the offset of the nth field."""
    if field_width and text.startswith(b"#"):
        offset = integer(text[1:], _BAD_OFFSET) * field_width
    else:
        offset = integer(text, _BAD_OFFSET)
    if offset < 0 or not fits(call, (offset >> 3) + 1):
        raise CommandError(_BAD_OFFSET)
    return offset
