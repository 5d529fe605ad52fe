"""A bit's offset, as an argument."""

from typing import Final

from keydbpy.engine.call import Call
from keydbpy.engine.in_place import fits
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import CommandError

_BAD_OFFSET: Final = "ERR bit offset is not an integer or out of range"


def bit_offset(call: Call, text: bytes, field_width: int = 0) -> int:
    """With a `field_width`, `#n` is the offset of the nth field."""
    if field_width and text.startswith(b"#"):
        offset = integer(text[1:], _BAD_OFFSET) * field_width
    else:
        offset = integer(text, _BAD_OFFSET)
    if offset < 0 or not fits(call, (offset >> 3) + 1):
        raise CommandError(_BAD_OFFSET)
    return offset
